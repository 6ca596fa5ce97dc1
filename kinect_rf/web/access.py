"""Access control: allowed hosts, same-origin requests and the token."""

import os
import secrets
from collections.abc import Collection
from pathlib import Path

from flask import abort, request

from kinect_rf.files import write_atomically

SECURITY_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def load_or_create_token(output_path: Path) -> str:
    """Return the random token of the session that writes `output_path`.

    It is stored with mode 0600, so that an open page is still authorized after a restart.
    """
    path = output_path.with_name(f".{output_path.name}.token")
    if not path.exists() or not path.stat().st_size:
        with write_atomically(path) as temporary_path:
            temporary_path.write_text(secrets.token_urlsafe(16))
            os.chmod(temporary_path, 0o600)
    return path.read_text()


def authorize_request(allowed_hosts: Collection[str], token: str | None) -> None:
    """Abort the current request with 403 unless its host, origin and `token` are accepted."""
    host = request.host.lower()
    if host not in allowed_hosts and host.rsplit(":", 1)[0] not in allowed_hosts:  # DNS rebinding
        abort(403, f"host {host} is not allowed: open the printed address, or give --allow-host")
    is_cross_site = request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site")
    is_cross_origin = request.origin not in (None, request.host_url.rstrip("/"))
    if is_cross_origin or (is_cross_site and request.path != "/"):
        abort(403, "cross-origin requests are rejected")
    if token is None or request.endpoint == "static":  # the scripts hold no user data
        return
    if not secrets.compare_digest(request.args.get("token", "").encode(), token.encode()):
        abort(403, "the token is missing or wrong: open the address that annotate printed")
