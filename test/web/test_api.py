"""Access control and input validation of the HTTP routes."""

import json
import stat

from web.harness import CROWD_BOXES, send_request

from kinect_rf.web.access import load_or_create_token

HEAD = {"label": "head", "box": [1, 1, 9, 9], "person": 1}
VALID_EDIT = {"boxes": [HEAD], "confirmed": True, "revision": 0}


def get_status(server, method, path, body=None, query="", **headers):
    path = f"{path}?session={server.session.id}&{query}"
    return send_request(server.url, method, path, body, **headers)[0]


def test_other_hosts_and_origins_are_rejected(server):
    assert get_status(server, "GET", "/", Host="localhost:1234") == 200
    assert get_status(server, "GET", "/api/session", Host="other.example") == 403
    assert get_status(server, "GET", "/api/frames/0/depth.jpg", Sec_Fetch_Site="cross-site") == 403
    for origin in ("http://other.example", "http://127.0.0.1:1", "null"):
        assert get_status(server, "PUT", "/api/frames/0", VALID_EDIT, Origin=origin) == 403
        assert get_status(server, "POST", "/api/finish", Origin=origin) == 403
    for path in ("/static/../app.py", "/static/%2e%2e/app.py", "/api/frames/99/depth.jpg"):
        assert get_status(server, "GET", path) == 404


def test_every_route_requires_the_token(start_server, tmp_path):
    token = load_or_create_token(tmp_path / "labelled")
    assert token != load_or_create_token(tmp_path / "other")
    assert stat.S_IMODE((tmp_path / ".labelled.token").stat().st_mode) == 0o600
    server = start_server(token=token)
    for method, path, body in [
        ("GET", "/", None),
        ("GET", "/api/session", None),
        ("GET", "/api/frames/0/depth.jpg", None),
        ("GET", "/api/frames/0/tint.png", None),
        ("PUT", "/api/frames/0", VALID_EDIT),
        ("POST", "/api/finish", None),
    ]:
        for query in ("", "token=", "token=%C3%A9", f"token={token[:-1]}"):
            assert get_status(server, method, path, body, query) == 403
        assert get_status(server, method, path, body, f"token={token}") == 200


def test_invalid_edits_change_nothing(server):
    for boxes in (
        [HEAD | {"label": "foot"}],
        [HEAD | {"box": [1, 1, 9, 999]}],
        [HEAD | {"box": [5, 5, 5, 5]}],
        [HEAD | {"box": [1, 1, 9]}],
        [HEAD | {"person": 0}],
        [HEAD, HEAD],
        [HEAD | {"person": person} for person in range(1, 102)],
        [{}],
        7,
    ):
        assert get_status(server, "PUT", "/api/frames/0", VALID_EDIT | {"boxes": boxes}) == 400
    assert get_status(server, "PUT", "/api/frames/0", {"boxes": []}) == 400
    assert get_status(server, "PUT", "/api/frames/0", VALID_EDIT | {"revision": 1}) == 409
    for path in ("/api/frames/0", "/api/frames/0?session=other"):
        status, body = send_request(server.url, "PUT", path, VALID_EDIT)
        assert status == 410
        assert "reload" in json.loads(body)["error"]
    assert server.session.frames[0].boxes == CROWD_BOXES
