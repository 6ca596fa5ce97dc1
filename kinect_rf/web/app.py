"""The HTTP routes of the labelling page."""

from collections.abc import Collection
from functools import lru_cache
from http import HTTPStatus
from typing import Any

import cv2
import numpy as np
from flask import Flask, Response, abort, request
from werkzeug.exceptions import HTTPException

from kinect_rf.errors import KinectRfError
from kinect_rf.web import access, rendering
from kinect_rf.web.frame_annotation import FrameAnnotation, decode_boxes, encode_boxes
from kinect_rf.web.session import RevisionConflictError, Session

type JsonResponse = tuple[dict[str, Any], int]


def create_app(
    session: Session, title: str, allowed_hosts: Collection[str], token: str | None = None
) -> Flask:
    """Return the WSGI application for `session`.

    `allowed_hosts` are the accepted Host headers, in lower case. A `token` must be in the query
    of every request. Routes for a frame or the bag also need `session=<session.id>` there.
    """
    app = Flask(__name__)
    app.config["MAX_CONTENT_LENGTH"] = 2**16
    read_frame = lru_cache(4)(session.read_frame)

    @app.before_request
    def validate_request() -> None:
        access.authorize_request(allowed_hosts, token)
        if request.endpoint in (None, "static", "get_page", "get_session"):
            return
        if request.args.get("session") != session.id:
            abort(HTTPStatus.GONE, "this address now serves another session: reload the page")
        if (request.view_args or {}).get("index", -1) >= len(session.frames):
            abort(HTTPStatus.NOT_FOUND)

    @app.after_request
    def add_security_headers(response: Response) -> Response:
        response.headers.update(access.SECURITY_HEADERS)
        return response

    @app.errorhandler(HTTPException)
    def report_http_error(error: HTTPException) -> JsonResponse:
        return {"error": error.description}, error.code or HTTPStatus.INTERNAL_SERVER_ERROR

    @app.errorhandler(KinectRfError)
    @app.errorhandler(OSError)
    def report_server_error(error: Exception) -> JsonResponse:
        return {"error": str(error)}, HTTPStatus.INTERNAL_SERVER_ERROR

    @app.get("/")
    def get_page() -> Response:
        return app.send_static_file("index.html")

    @app.get("/api/session")
    def get_session() -> dict[str, Any]:
        return {
            "id": session.id,
            "title": title,
            "rotation": session.orientation.rotation,
            "mirrored": session.orientation.mirrored,
            "colours": rendering.LABEL_COLOURS,
            "is_ranking": session.is_ranking,  # read before `frames`, which is final once False
            "ranking_error": session.ranking_error,
            "frames": list(map(_encode_frame, session.frames)),
        }

    @app.put("/api/frames/<int:index>")
    def put_frame(index: int) -> JsonResponse:
        try:
            match request.get_json():
                case {"boxes": boxes, "confirmed": bool(confirmed), "revision": int(revision)}:
                    frame = session.update_frame(index, decode_boxes(boxes), confirmed, revision)
                    return {"frame": _encode_frame(frame)}, HTTPStatus.OK
                case _:
                    raise ValueError("the body must have boxes, confirmed and revision")
        except RevisionConflictError as error:
            message, status = str(error), HTTPStatus.CONFLICT
        except KinectRfError:  # some are also ValueErrors, but the fault is in the recording
            raise
        except ValueError as error:
            message, status = str(error), HTTPStatus.BAD_REQUEST
        return {"error": message, "frame": _encode_frame(session.frames[index])}, status

    @app.get("/api/frames/<int:index>/depth.jpg")
    def get_depth_image(index: int) -> Response:
        return _encode_image("jpeg", rendering.render_depth(read_frame(index).depth_mm))

    @app.get("/api/frames/<int:index>/tint.png")
    def get_tint_image(index: int) -> Response:
        return _encode_image("png", rendering.render_tint(read_frame(index), session.frames[index]))

    @app.post("/api/finish")
    def export_bag() -> dict[str, Any]:
        summary = session.export_bag()
        return {
            "message": summary.format_message(session.output_path.name),
            "is_warning": bool(summary.omitted_edits) or not summary.confirmed_count,
        }

    return app


def _encode_frame(frame: FrameAnnotation) -> dict[str, Any]:
    return {
        "boxes": encode_boxes(frame.boxes),
        "confirmed": frame.confirmed,
        "revision": frame.revision,
        "is_edited": frame.is_edited,
    }


def _encode_image(image_format: str, pixels: np.ndarray) -> Response:
    encoded = cv2.imencode(f".{image_format}", pixels)[1]
    return Response(encoded.tobytes(), mimetype=f"image/{image_format}")
