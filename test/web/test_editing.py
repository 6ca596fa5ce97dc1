"""Editing in a crowd, by mouse and by touch, on small screens."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect
from web.harness import (
    CROWD_BOXES,
    PERSON_BOXES,
    PERSON_DEPTH_MM,
    SCREEN_SIZES,
    get_centre,
    read_bag,
    write_recording,
)

from kinect_rf import labels
from kinect_rf.web.frame_annotation import LabelledBox
from kinect_rf.web.session_file import Orientation

LIST_CLIPPED_ELEMENTS = """() => [...document.querySelectorAll("button, p, h2, #depth, header *")]
  .filter((element) => element.checkVisibility())
  .filter((element) => {
    const inner = element.getBoundingClientRect();
    const outer = element.closest("header, main, aside, nav").getBoundingClientRect();
    return inner.left < Math.max(outer.left, 0) - 1 || inner.top < Math.max(outer.top, 0) - 1
      || inner.right > Math.min(outer.right, innerWidth) + 1
      || inner.bottom > Math.min(outer.bottom, innerHeight) + 1;
  })
  .map((element) => element.outerHTML)"""


def get_saved_boxes(tab, server):
    tab.wait_until_saved()
    return server.session.frames[0].boxes


def test_a_label_key_applies_to_the_next_box_drawn(start_server, open_tab):
    server = start_server(boxes=())
    tab = open_tab(server.url)
    # The last hand lies inside the head's box.
    expected = (*CROWD_BOXES[:5], LabelledBox("right_hand", (465, 45, 485, 70), 2))
    for key, box in zip("hlrhlr", expected, strict=True):
        tab.press_keys(key)
        tab.drag(box.box[:2], box.box[2:])
    assert get_saved_boxes(tab, server) == expected
    tab.save_screenshots("drawn")


def test_move_resize_relabel_and_undo(server, tab):
    x0, y0, x1, y1 = CROWD_BOXES[1].box
    tab.drag((x0 + 14, y0 + 18), (x0 + 24, y0 + 23))
    tab.drag((x1 + 10, y1 + 5), (x1 + 30, y1 + 15))
    edited = LabelledBox("left_hand", (x0 + 10, y0 + 5, x1 + 30, y1 + 15), 1)
    assert get_saved_boxes(tab, server)[1] == edited

    tab.press_keys("r")
    assert tab.get_tags()[:3] == ["1", "1R", "1L"]
    tab.press_keys("h")
    assert tab.get_tags()[:3] == ["1", "5", "1L"]
    tab.press_keys("z", "z")
    assert get_saved_boxes(tab, server) == (CROWD_BOXES[0], edited, *CROWD_BOXES[2:])


def test_hands_show_their_person_and_can_be_reassigned(server, tab):
    assert tab.get_tags() == [f"{person}{side}" for person in "1234" for side in ("", "L", "R")]
    expect(tab.page.locator("#links line")).to_have_count(8)
    tab.click_at(get_centre(CROWD_BOXES[1].box))
    tab.press_keys("2")
    assert tab.get_tags()[:6] == ["1", "2L", "1R", "2", "1L", "2R"]
    tab.click_at(get_centre(CROWD_BOXES[8].box))
    tab.click_button("New")
    tab.click_at(get_centre(CROWD_BOXES[9].box))
    tab.press_keys("Delete")
    tab.click_at(get_centre(CROWD_BOXES[7].box))
    tab.page.locator("#people").get_by_text("5").click()
    tab.save_screenshots("people")

    tab.press_keys("Enter")
    tab.click_button("Finish")
    tab.expect_text("#notice", "saved 1 confirmed frame")
    ((_, ground_truth),) = read_bag(server.session.output_path)
    assert "".join(box.person for box in ground_truth.boxes) == "12121235544"
    changed_indices = [index for index, box in enumerate(ground_truth.boxes) if not box.is_proposal]
    assert changed_indices == [1, 4, 7, 8]
    x0, y0, x1, y1 = CROWD_BOXES[10].box  # of person 4, who now has no head
    assert (ground_truth.labels[y0:y1, x0:x1] == labels.LEFT_HAND).sum() > 100


def test_the_wheel_zooms_about_the_pointer_and_pans(server, tab):
    fitted, anchor = tab.get_image_rectangle(), tab.to_screen_point((300, 240))
    tab.page.mouse.move(*anchor)
    tab.page.mouse.wheel(0, -600)
    tab.page.wait_for_function(
        "(width) => depth.getBoundingClientRect().width > 2 * width", arg=fitted["width"]
    )
    assert tab.to_screen_point((300, 240)) == pytest.approx(anchor, abs=4)

    tab.drag((300, 240), (360, 210), button="right")
    assert tab.to_screen_point((240, 270)) == pytest.approx(anchor, abs=4)
    left = tab.get_image_rectangle()["x"]
    tab.page.mouse.wheel(50, 0)
    tab.page.wait_for_function("(left) => depth.getBoundingClientRect().x < left - 49", arg=left)
    tab.drag((270, 280), (282, 292))
    assert get_saved_boxes(tab, server)[12:] == (LabelledBox("head", (270, 280, 282, 292), 5),)
    tab.save_screenshots("wheel-zoom")
    tab.press_keys("0")
    assert tab.get_image_rectangle() == fitted


def test_a_pinch_zooms_and_pans_and_draws_nothing(server, tab):
    tab.resize(768, 1024)
    anchor = tab.to_screen_point((330, 260))
    tab.perform_touch(
        [(290, 230)],
        [(280, 240)],  # the first finger starts a box before the second lands
        [(280, 240), (340, 240)],
        [(260, 250), (380, 250)],
        [(240, 260), (420, 260)],
    )
    assert tab.get_image_rectangle()["width"] == pytest.approx(3 * 768, rel=0.02)
    assert tab.to_screen_point((310, 240)) == pytest.approx(anchor, abs=4)
    tab.perform_touch([(290, 200)], [(330, 230)], end_event="touchCancel")
    assert get_saved_boxes(tab, server) == CROWD_BOXES

    tab.perform_touch([(290, 200)], [(300, 210)], [(330, 230)])
    assert get_saved_boxes(tab, server)[12].box == (290, 200, 330, 230)
    tab.save_screenshots("pinch")
    tab.press_keys("Enter")
    tab.page.get_by_role("button", name="Finish").tap()
    tab.expect_text("#notice", "saved 1 confirmed frame")


def test_small_and_covered_boxes_can_be_moved(start_server, open_tab):
    small = LabelledBox("left_hand", (146, 45, 158, 57), 1)
    covered = LabelledBox("right_hand", (400, 100, 440, 140), 2)
    cover = replace(covered, label="head")
    server = start_server(boxes=(small, CROWD_BOXES[0], cover, covered))
    tab = open_tab(server.url)
    tab.drag((149, 48), (249, 148))  # off-centre, and inside the head's box
    assert get_saved_boxes(tab, server)[0].box == (246, 145, 258, 157)
    tab.perform_touch([(252, 151)], [(262, 171)], [(272, 191)])
    assert get_saved_boxes(tab, server)[0].box == (266, 185, 278, 197)

    for expected_label in ("head", "right_hand"):
        tab.click_at((420, 120))
        expect(tab.page.locator(".box.selected")).to_have_attribute("data-label", expected_label)
    tab.drag((420, 120), (430, 130))
    assert get_saved_boxes(tab, server)[2:] == (cover, replace(covered, box=(410, 110, 450, 150)))
    tab.save_screenshots("small-and-covered")


def test_sides_have_distinct_colours_and_tags_and_tint_can_be_hidden(tab):
    def sample_hand_colours():
        image = cv2.imdecode(np.frombuffer(tab.page.screenshot(), np.uint8), cv2.IMREAD_COLOR)
        points = [tab.to_screen_point(get_centre(box.box)) for box in CROWD_BOXES[1:3]]
        return np.array(
            [np.median(image[int(y) + 3 : int(y) + 8, int(x)], axis=0) for x, y in points]
        )

    expect(tab.page.locator("#tint")).to_be_visible()
    tab.press_keys("t")
    expect(tab.page.locator(".tag:visible")).to_have_count(0)
    tab.expect_hidden("#links")
    left, right = sample_hand_colours()
    assert np.linalg.norm(left - right) > 80
    outline_colours = tab.page.locator(".box").evaluate_all(
        "(boxes) => boxes.map((box) => getComputedStyle(box).outlineColor)"
    )
    assert len(set(outline_colours)) == 3

    tab.click_button("Tint")
    assert np.ptp(sample_hand_colours(), axis=1).max() <= 2  # grey
    tab.save_screenshots("hidden-overlays")
    tab.press_keys("t", "m")
    expect(tab.page.locator(".tag:visible")).to_have_count(12)
    expect(tab.page.locator("#tint")).to_be_visible()


def test_nothing_is_clipped_on_small_screens(start_server, open_tab):
    extra_heads = tuple(
        LabelledBox("head", (70 * index, 200, 70 * index + 20, 225), 5 + index)
        for index in range(8)
    )
    name = "a_long_recording_name_" * 2
    tab = open_tab(start_server(name, keys=range(25), boxes=CROWD_BOXES + extra_heads).url)

    def assert_layout():
        for size in SCREEN_SIZES:
            tab.resize(*size)
            assert tab.page.evaluate(LIST_CLIPPED_ELEMENTS) == [], size
        assert tab.get_image_rectangle()["width"] == pytest.approx(768, abs=1)

    assert_layout()
    tab.save_screenshots("layout")
    tab.press_keys("Enter")
    tab.drag((300, 100), (330, 130))
    tab.click_button("Finish")
    tab.expect_text("#notice", "corrected but not confirmed")
    assert_layout()
    tab.save_screenshots("layout-with-banner")


def test_a_rotated_mirrored_frame_is_shown_upright(start_server, open_tab, tmp_path):
    input_depth_mm = np.rot90(PERSON_DEPTH_MM[:, ::-1])  # upright (x, y) is input (y, x)
    recording = write_recording(tmp_path / "frames", input_depth_mm, 1)
    server = start_server(
        recording=recording, keys=[0], boxes=(), orientation=Orientation(90, mirrored=True)
    )
    tab = open_tab(server.url)
    rectangle, mouse = tab.get_image_rectangle(), tab.page.mouse
    assert rectangle["width"] / rectangle["height"] == pytest.approx(4 / 3, rel=0.01)

    def drag_upright(*points):
        scale = rectangle["width"] / 320
        for (x, y), action in zip(points, (mouse.down, mouse.up), strict=True):
            mouse.move(rectangle["x"] + scale * x, rectangle["y"] + scale * y)
            action()

    x0, y0, x1, y1 = PERSON_BOXES["left_hand"]
    tab.press_keys("l")
    drag_upright((x0, y0), (x1 + 20, y1 + 10))
    drag_upright((x1 + 20, y1 + 10), (x1, y1))
    assert get_saved_boxes(tab, server) == (LabelledBox("left_hand", (y0, x0, y1, x1), 1),)
    tab.save_screenshots("rotated")
