"""No edit is lost, no frame is confirmed unseen, and the banners are true."""

import pytest
from playwright.sync_api import expect
from web.harness import (
    CROWD_BOXES,
    PERSON_DEPTH_MM,
    create_annotations,
    get_centre,
    read_bag,
    write_recording,
)

from support import bags

POLL_URL = "**/api/session*"


def delete_box(tab, index):
    tab.wait_for_image()
    tab.click_at(get_centre(CROWD_BOXES[index].box))
    tab.press_keys("Delete")


def block_polling(tab):
    """Hide the server's changes from `tab`, as in a throttled background tab."""
    session = tab.page.request.get(f"{tab.page.url}api/session").json()
    tab.page.route(POLL_URL, lambda route: route.fulfill(json=session))


def list_confirmed(server):
    return [frame.confirmed for frame in server.session.frames]


def test_a_second_tab_shows_the_first_tabs_edit_and_cannot_undo_it(server, tab, open_tab):
    other_tab = open_tab(server.url)
    delete_box(other_tab, 11)
    expect(tab.page.locator(".box")).to_have_count(11)
    delete_box(tab, 0)
    expect(other_tab.page.locator(".box")).to_have_count(10)
    other_tab.press_keys("z", "Enter")
    other_tab.wait_until_saved()
    assert server.session.frames[0].boxes == CROWD_BOXES[1:11]


@pytest.mark.parametrize(
    ("button", "expected_boxes"),
    [("Keep that version", CROWD_BOXES[1:]), ("Use mine", CROWD_BOXES)],
)
def test_an_edit_of_a_stale_frame_is_a_conflict(server, tab, open_tab, button, expected_boxes):
    stale_tab = open_tab(server.url)
    block_polling(stale_tab)
    delete_box(tab, 0)
    tab.press_keys("Enter")
    tab.wait_until_saved()

    stale_tab.press_keys("Enter")
    stale_tab.expect_text("#conflict", "frame 1 is not saved: it was changed in another tab")
    stale_tab.page.unroute(POLL_URL)
    stale_tab.expect_text("#save-status", "not saved")
    stale_tab.expect_text("#position", "frame 1 of 3")
    expect(stale_tab.page.locator(".box")).to_have_count(11)
    assert server.session.frames[0].boxes == CROWD_BOXES[1:]
    stale_tab.save_screenshots("conflict")

    stale_tab.click_button(button)
    stale_tab.wait_until_saved()
    stale_tab.expect_hidden("#conflict")
    assert server.session.frames[0].boxes == expected_boxes


def test_a_tab_of_another_session_is_rejected_and_reloads(server, tab, start_server, tmp_path):
    block_polling(tab)
    server.stop()
    recording = write_recording(tmp_path / "frames", PERSON_DEPTH_MM, 2)
    other = start_server("other", recording, server.port, keys=range(2), boxes=CROWD_BOXES[:3])
    with tab.page.expect_response(lambda response: response.status == 410):
        tab.press_keys("Enter")
    tab.page.unroute(POLL_URL)
    tab.expect_text("#notice", "another session")
    tab.expect_text("#position", "frame 1 of 2, 0 confirmed")
    assert list(other.session.frames) == create_annotations(range(2), CROWD_BOXES[:3])
    tab.save_screenshots("other-session")

    other.stop()
    resumed = start_server(port=server.port)
    tab.expect_text("#position", "of 3, 1 confirmed")
    tab.wait_until_saved()
    assert list_confirmed(resumed) == [True, False, False]


def test_a_double_click_or_a_held_key_confirms_one_frame(start_server, open_tab):
    server = start_server(keys=range(6))
    tab = open_tab(server.url)
    mouse, keyboard = tab.page.mouse, tab.page.keyboard
    tab.page.get_by_role("button", name="Nobody here").hover()
    for click_count in (1, 2):
        mouse.down(click_count=click_count)
        mouse.up(click_count=click_count)
        tab.wait_for_image()
    tab.expect_text("#position", "frame 2 of 6, 1 confirmed")

    for key in ("Enter", "e", "Enter"):
        for _ in range(3):  # every keydown after the first is a repeat
            keyboard.down(key)
            tab.wait_for_image()
        keyboard.up(key)
        tab.page.get_by_role("button", name="Accept").focus()
    tab.wait_until_saved()
    assert list_confirmed(server) == [True] * 4 + [False] * 2
    assert [len(frame.boxes) for frame in server.session.frames] == [0, 12, 0, 12, 12, 12]
    tab.save_screenshots("held-key")


def test_a_frame_cannot_be_confirmed_before_its_image_loads(server, tab):
    routes = []
    tab.page.route("**/frames/1/depth.jpg*", lambda route: routes.append(route))
    for key in ("Enter", "Enter", "e"):
        tab.page.keyboard.press(key)
    tab.wait_until_saved()
    assert list_confirmed(server) == [True, False, False]

    while not routes:
        tab.wait_for_paint()
    routes[0].abort()
    tab.expect_text("#error", "image did not load")
    tab.page.unroute("**/frames/1/depth.jpg*")
    tab.wait_for_image()
    tab.expect_hidden("#error")


def test_finish_reports_omitted_corrections_and_removes_an_outdated_bag(server, tab):
    output_path = server.session.output_path
    tab.press_keys("Enter")
    delete_box(tab, 0)
    tab.click_button("Finish")
    tab.expect_text("#notice", "saved 1 confirmed frame in")
    tab.expect_text("#notice", "corrected but not confirmed, so not in the bag: frame 2")
    expect(tab.page.locator("nav .edited")).to_have_text("2")
    assert len(read_bag(output_path)) == 1
    tab.save_screenshots("omitted-correction")

    tab.press_keys("z", "z")
    tab.expect_hidden("#notice")
    tab.click_button("Finish")
    tab.expect_text("#notice", "removed the outdated bag")
    assert "corrected" not in tab.page.locator("#notice").inner_text()
    assert not output_path.exists()
    tab.save_screenshots("removed-bag")


def test_finish_does_not_overwrite_another_bag(server, tab, waving):
    output_path = bags.write_ground_truth_bag(server.session.output_path, [waving])
    digests = bags.hash_directory(output_path)
    tab.press_keys("Enter")
    tab.click_button("Finish")
    tab.expect_text("#notice", "The bag was not written")
    tab.expect_text("#notice", "not from annotate")
    assert bags.hash_directory(output_path) == digests
    tab.save_screenshots("other-bag")


def test_the_completion_banner_follows_the_frames(start_server, open_tab):
    server = start_server(keys=[0])
    server.session.is_ranking = True
    tab = open_tab(server.url)
    tab.press_keys("Enter")
    tab.expect_text("#notice", "More frames are being selected")

    server.session.add_frames(create_annotations([1]))
    server.session.is_ranking = False
    tab.expect_text("#position", "of 2, 1 confirmed")
    tab.expect_hidden("#notice")
    tab.press_keys("ArrowRight", "Enter")
    tab.expect_text("#notice", "Every frame is confirmed")
    tab.save_screenshots("complete")
    tab.press_keys("z")
    tab.expect_hidden("#notice")


def test_the_page_reports_an_outage_during_ranking_and_recovers(start_server, open_tab):
    server = start_server(keys=[0])
    server.session.is_ranking = True
    tab = open_tab(server.url)
    expect(tab.page.locator("#ranking")).to_be_visible()
    server.stop()
    tab.expect_text("#error", "The server is unreachable")
    tab.expect_text("#save-status", "offline")
    tab.expect_hidden("#ranking")
    delete_box(tab, 0)
    tab.press_keys("Enter")
    tab.expect_text("#save-status", "not saved")
    tab.expect_hidden("#notice")
    tab.expect_hidden("#tint")
    tab.save_screenshots("outage")

    server = start_server(port=server.port)
    tab.expect_text("#position", "of 3, 1 confirmed")
    tab.wait_until_saved()
    tab.expect_hidden("#error")
    assert server.session.frames[0].boxes == CROWD_BOXES[1:]


def test_a_lost_response_is_not_a_conflict(server, tab):
    def drop_response(route):
        route.fetch()
        route.abort()

    tab.page.route("**/api/frames/0?*", drop_response)
    delete_box(tab, 0)
    tab.expect_text("#save-status", "not saved")
    delete_box(tab, 1)
    tab.page.unroute_all(behavior="wait")
    tab.wait_until_saved()
    assert server.session.frames[0].boxes == CROWD_BOXES[2:]


def test_an_edit_that_cannot_be_written_is_reported_and_survives_a_reload(server, tab):
    session_path = server.session.path
    session_path.unlink()
    session_path.mkdir()  # makes every save fail, even for root
    delete_box(tab, 0)
    tab.expect_text("#error", "Not saved. The server reports")
    assert server.session.frames[0].boxes == CROWD_BOXES

    tab.page.reload()
    tab.expect_text("#save-status", "not saved")
    session_path.rmdir()
    tab.wait_until_saved()
    assert server.session.frames[0].boxes == CROWD_BOXES[1:]
