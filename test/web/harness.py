"""Test data, an in-process server, and a driver for the labelling page."""

import http.client
import json
import os
import re
import threading
from pathlib import Path
from urllib.parse import urlsplit

import cv2
import numpy as np
from playwright.sync_api import expect
from werkzeug.serving import make_server

from kinect_rf import Camera
from kinect_rf.recordings.factory import open_recording
from kinect_rf.recordings.labelled import open_labelled
from kinect_rf.recordings.source import ReaderOptions
from kinect_rf.web.app import create_app
from kinect_rf.web.frame_annotation import FrameAnnotation, LabelledBox
from kinect_rf.web.session import UPRIGHT, Session
from support import ROOT

SCREEN_SIZES = [(1366, 650), (1024, 768), (768, 1024)]
CAMERA = Camera(287.9, 287.9, 159.5, 119.5)
PERSON_DEPTH_MM = cv2.imread(str(ROOT / "test/released/v1/depth.png"), cv2.IMREAD_UNCHANGED)
PERSON_BOXES = {
    "head": (135, 27, 170, 74),
    "left_hand": (220, 31, 248, 68),
    "right_hand": (71, 25, 90, 58),
}
CROWD_DEPTH_MM = np.tile(PERSON_DEPTH_MM, (2, 2))
CROWD_BOXES = tuple(
    LabelledBox(label, (x0 + dx, y0 + dy, x1 + dx, y1 + dy), person)
    for person, (dx, dy) in enumerate([(0, 0), (320, 0), (0, 240), (320, 240)], 1)
    for label, (x0, y0, x1, y1) in PERSON_BOXES.items()
)


def write_recording(directory, depth_mm, frame_count):
    """Write and open a directory of frames, each 1 mm farther than the one before."""
    directory.mkdir()
    for index in range(frame_count):
        cv2.imwrite(str(directory / f"{index:03}.png"), np.where(depth_mm, depth_mm + index, 0))
    height, width = depth_mm.shape
    camera = Camera(CAMERA.fx, CAMERA.fy, (width - 1) / 2, (height - 1) / 2)
    return open_recording(directory, ReaderOptions(camera))


def create_annotations(keys, boxes=CROWD_BOXES):
    return [FrameAnnotation(key, boxes, proposals=boxes) for key in keys]


def create_session(recording, output_path, keys=range(3), boxes=CROWD_BOXES, orientation=UPRIGHT):
    session = Session(recording, output_path, orientation)
    session.add_frames(create_annotations(keys, boxes))
    return session


def read_bag(path):
    """Return the bag's (frame, ground truth) pairs."""
    return list(open_labelled(path, ReaderOptions()).read_pairs(100))


def get_centre(box):
    x0, y0, x1, y1 = box
    return (x0 + x1) / 2, (y0 + y1) / 2


def send_request(url, method, path, body=None, **headers):
    """Return the status of one request to the server at `url`, and its body."""
    connection = http.client.HTTPConnection(urlsplit(url).netloc)
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    headers["Content-Type"] = "application/json"
    connection.request(method, path, body and json.dumps(body), headers)
    with connection.getresponse() as response:
        return response.status, response.read()


class Server:
    """The real application on a loopback port, in a thread, with no detector."""

    def __init__(self, session, port=0, token=None):
        self.session = session
        app = create_app(session, session.output_path.name, {"127.0.0.1", "localhost"}, token)
        self._server = make_server("127.0.0.1", port, app, threaded=True)
        self.port = self._server.port
        self.url = f"http://127.0.0.1:{self.port}/"
        self._thread = threading.Thread(target=self._server.serve_forever, args=(0.05,))
        self._thread.start()

    def stop(self):
        self._server.shutdown()
        self._thread.join()
        self.session.close()


class Tab:
    """Drives one browser tab. Coordinates are in the input's pixels."""

    def __init__(self, page):
        self.page = page

    def load(self, url):
        self.page.goto(url)
        self.wait_for_image()

    def wait_for_image(self):
        expect(self.page.locator("#viewport")).to_have_attribute("aria-busy", "false")

    def wait_until_saved(self):
        self.expect_text("#save-status", re.compile("^saved$"))

    def expect_text(self, selector, text):
        expect(self.page.locator(selector)).to_contain_text(text)

    def expect_hidden(self, selector):
        expect(self.page.locator(selector)).to_be_hidden()

    def press_keys(self, *keys):
        for key in keys:
            self.wait_for_image()
            self.page.keyboard.press(key)

    def click_button(self, name):
        self.page.get_by_role("button", name=name).click()

    def get_tags(self):
        return self.page.locator(".tag").all_text_contents()

    def get_image_rectangle(self):
        return self.page.locator("#depth").bounding_box()

    def to_screen_point(self, point):
        """Valid for an image that is neither rotated nor mirrored."""
        rectangle = self.get_image_rectangle()
        scale = rectangle["width"] / self.page.evaluate("depth.naturalWidth")
        return rectangle["x"] + scale * point[0], rectangle["y"] + scale * point[1]

    def click_at(self, point):
        self.page.mouse.click(*self.to_screen_point(point))

    def drag(self, start, end, button="left"):
        self.wait_for_image()
        start, end, mouse = self.to_screen_point(start), self.to_screen_point(end), self.page.mouse
        mouse.move(*start)
        mouse.down(button=button)
        mouse.move(*end, steps=2)
        mouse.up(button=button)

    def perform_touch(self, *steps, end_event="touchEnd"):
        """Each step lists the position of every finger, in the image as it is displayed now."""
        steps = [list(map(self.to_screen_point, step)) for step in steps]
        devtools, finger_count = self.page.context.new_cdp_session(self.page), 0
        for step in steps:
            event = "touchStart" if len(step) > finger_count else "touchMove"
            points = [{"x": x, "y": y, "id": index} for index, (x, y) in enumerate(step)]
            devtools.send("Input.dispatchTouchEvent", {"type": event, "touchPoints": points})
            finger_count = len(step)
        devtools.send("Input.dispatchTouchEvent", {"type": end_event, "touchPoints": []})
        self.wait_for_paint()

    def wait_for_paint(self):
        self.page.evaluate(
            "new Promise((resolve) => requestAnimationFrame(() => requestAnimationFrame(resolve)))"
        )

    def resize(self, width, height):
        self.page.set_viewport_size({"width": width, "height": height})
        self.wait_for_paint()

    def save_screenshots(self, name):
        """If SCREENSHOTS names a directory, save the page there at each of `SCREEN_SIZES`."""
        if not (directory := os.environ.get("SCREENSHOTS")):
            return
        original_size = self.page.viewport_size
        self.page.wait_for_timeout(300)
        for width, height in SCREEN_SIZES:
            self.resize(width, height)
            self.page.screenshot(path=Path(directory, f"{name}-{width}x{height}.png"))
        self.resize(**original_size)
