"""Directories of images, multi-page TIFFs and fakenect dumps."""

import cv2
import numpy as np
import pytest

from kinect_rf import Camera
from kinect_rf.camera import KINECT
from kinect_rf.errors import RecordingError, SettingError
from kinect_rf.messages import image_file, tiff
from kinect_rf.recordings.factory import open_recording
from kinect_rf.recordings.labelled import open_labelled
from kinect_rf.recordings.source import ReaderOptions
from support.tiff import encode_tiff

CAMERA = Camera(100, 100, 4, 4)
CALIBRATION = "width: 8\nheight: 8\nk: [{}, 0, 4, 0, 100, 4, 0, 0, 1]\n"


def write_image(path, value, dtype=np.uint16, shape=(8, 8)):
    path.parent.mkdir(parents=True, exist_ok=True)
    cv2.imencode(".png", np.full(shape, value, dtype))[1].tofile(path)


def write_series(directory, names):
    """Write an image for each name, filled with its 1-based index."""
    for value, name in enumerate(names, 1):
        write_image(directory / name, value)


def open_images(path, **options):
    return open_recording(path, ReaderOptions(CAMERA, **options))


def read_values(path, **options):
    return [frame.depth_mm[0, 0] for frame in open_images(path, **options)]


@pytest.mark.parametrize(
    "names",
    [
        ("f2.PNG", "f9.png", "f10.Png"),
        ("1305031102.09.png", "1305031102.1.png", "1305031102.25.png"),
        ("a1_s1.png", "a1_s2.png", "a2_s1.png"),
        ("door.png", "hall.png", "hall (1).png"),
        ("1.png", "2.png", "background.png"),
        ("camera_1.png", "camera_2.png", "camera_10.png"),
    ],
)
def test_every_depth_file_is_read_in_order_and_other_files_are_ignored(tmp_path, names):
    directory = tmp_path / "mes données"
    write_series(directory, names)
    write_image(directory / "preview.png", 9, np.uint8)
    for name in ("._f2.png", "notes 3.txt", "Thumbs.db", "metadata.yaml"):
        (directory / name).write_text("not an image")
    assert read_values(directory) == [1, 2, 3]
    assert tuple(frame.file_name for frame in open_images(directory)) == names


@pytest.mark.parametrize(
    ("stems", "expected_ns"),
    [
        (("1341847980.722988", "1341847981.75"), (1341847980_722988000, 1341847981_750000000)),
        (
            ("1403636579763555584", "1403636579813555456"),
            (1403636579763555584, 1403636579813555456),
        ),
        (("d_1699999999123ms", "d_1699999999156ms"), (1699999999_123000000, 1699999999_156000000)),
        (("_1612345678901.25", "_1612345678934.5"), (1612345678_901250000, 1612345678_934500000)),
        (
            ("1341847980_000000005", "1341847981_000000006"),
            (1341847980_000000005, 1341847981_000000006),
        ),
        (("40753679_6790.148", "40753679_6790.248"), (6790_148000000, 6790_248000000)),
        (("0.000", "0.100"), (0, 100_000_000)),
    ],
)
def test_names_that_are_times_give_the_stamps(tmp_path, stems, expected_ns):
    write_series(tmp_path / "depth", [f"{stem}.png" for stem in stems])
    recording = open_images(tmp_path)
    assert recording.has_timestamps
    assert tuple(frame.stamp_ns for frame in recording) == expected_ns


@pytest.mark.parametrize(
    "stems",
    [
        ("0000000001", "0000000002"),
        ("take1.0001", "take1.0002"),
        ("1699999999_1", "1699999999_2"),
        ("2024.01.05", "2024.01.06"),
        ("door", "hall"),
    ],
)
def test_other_names_are_stills_unless_a_frame_rate_is_given(tmp_path, stems):
    write_series(tmp_path, [f"{stem}.png" for stem in stems])
    assert not open_images(tmp_path).has_timestamps
    recording = open_images(tmp_path, frame_rate_hz=4)
    assert recording.has_timestamps
    assert [frame.stamp_ns for frame in recording] == [0, 250_000_000]


@pytest.mark.parametrize("rate_hz", [0, -30, float("nan")])
def test_invalid_frame_rate_is_rejected(rate_hz):
    with pytest.raises(SettingError, match="frame rate"):
        ReaderOptions(frame_rate_hz=rate_hz)


@pytest.mark.parametrize(
    ("depth_name", "other_name", "dtype", "shape"),
    [
        ("frame-00000{}.depth.png", "frame-00000{}.color.png", np.uint8, (8, 8, 3)),
        ("{}.png", "{}_preview.png", np.uint8, (8, 8)),
        ("depth_{}.png", "depth_colormap_{}.png", np.uint8, (8, 8, 3)),
        ("{}.png", "ir_{}.png", np.uint16, (8, 8)),
        ("Depth_8x8_{}.png", "IRLeft_8x8_{}.png", np.uint16, (8, 8)),
        ("depth_{}.png", "depth_confidence_{}.png", np.uint16, (8, 8)),
        ("sync_depth_{}.png", "ab_{}.png", np.uint16, (8, 8)),
    ],
)
def test_depth_series_is_selected_among_others(tmp_path, depth_name, other_name, dtype, shape):
    write_series(tmp_path, [depth_name.format(index) for index in range(2)])
    for index in range(2):
        write_image(tmp_path / other_name.format(index), 99, dtype, shape)
    assert read_values(tmp_path) == [1, 2]


@pytest.mark.parametrize(
    "patterns",
    [
        ("left_*.png", "right_*.png"),
        ("*_cam0.png", "*_cam1.png"),
        ("depth_*.png", "raw_depth_*.png"),
        ("depth1_*.png", "depth2_*.png"),
    ],
)
def test_two_depth_series_are_listed_and_one_can_be_selected(tmp_path, patterns):
    write_series(tmp_path, [pattern.replace("*", n) for pattern in patterns for n in "12"])
    with pytest.raises(RecordingError) as error:
        open_images(tmp_path)
    assert "choose one of '{}', '{}' with --series".format(*patterns) in str(error.value)
    assert read_values(tmp_path, topic=patterns[1]) == [3, 4]
    assert len(open_images(tmp_path, topic="*")) == 4


def test_corrupt_still_is_reported_not_skipped(tmp_path):
    write_series(tmp_path, ["door.png", "hall.png"])
    (tmp_path / "kitchen.png").touch()
    with pytest.raises(RecordingError, match="kitchen.png"):
        read_values(tmp_path)


@pytest.mark.parametrize("layout", [("<", False), (">", False), ("<", True), (">", True), "opencv"])
def test_every_tiff_page_is_a_frame(tmp_path, layout):
    pages = list(np.random.default_rng(0).integers(1, 9000, (4, 8, 8), np.uint16))
    if layout == "opencv":
        cv2.imwritemulti(str(tmp_path / "1.tiff"), pages)
    else:
        thumbnail_tags = {1: {254: 1}}
        data = encode_tiff([pages[0], pages[0][:4, :4], *pages[1:]], *layout, thumbnail_tags)
        (tmp_path / "1.tiff").write_bytes(data)
    (tmp_path / "2.TIFF").write_bytes(original := (tmp_path / "1.tiff").read_bytes())
    recording = open_images(tmp_path / "1.tiff")
    assert not recording.has_timestamps
    assert np.array_equal(recording.read_frame(2).depth_mm, pages[2])
    assert np.array_equal([frame.depth_mm for frame in open_images(tmp_path)], pages * 2)
    assert (tmp_path / "1.tiff").read_bytes() == original


def test_decoder_sees_one_tiff_page_at_a_time(tmp_path, monkeypatch):
    """libtiff walks every page that it can reach, which would make reading a file quadratic."""
    (tmp_path / "pages.tif").write_bytes(encode_tiff(np.ones((20, 8, 8))))
    page_counts, imdecode = [], cv2.imdecode

    def count_pages_and_decode(data, flags):
        page_counts.append(len(list(tiff.iterate_pages(data))))
        return imdecode(data, flags)

    monkeypatch.setattr(image_file.cv2, "imdecode", count_pages_and_decode)
    assert read_values(tmp_path / "pages.tif") == [1] * 20
    assert set(page_counts) == {1}


def test_corrupt_tiff_is_read_or_raises_recording_error(tmp_path):
    rng, original, rejected_count = np.random.default_rng(0), encode_tiff(np.ones((3, 8, 8))), 0
    corrupt_files = [original[:-4] + original[4:8]]  # the last page links to the first
    for _ in range(150):
        data = bytearray(original)
        data[rng.integers(len(data))] = rng.integers(256)
        corrupt_files.append(data[: rng.choice([len(data), rng.integers(len(data))])])
    for data in corrupt_files:
        (tmp_path / "pages.tif").write_bytes(data)
        try:
            assert read_values(tmp_path / "pages.tif")
        except RecordingError:
            rejected_count += 1
    assert rejected_count > 60


@pytest.mark.parametrize("input_name", ["", "Depth", "Depth/1.png"])
@pytest.mark.parametrize("file_name", ["camera.yaml", "CAMERA.YML", "Depth/camera.yml"])
def test_calibration_is_found_beside_or_inside_the_depth_directory(tmp_path, file_name, input_name):
    write_image(tmp_path / "Depth/1.png", 1000)
    (tmp_path / file_name).write_text(CALIBRATION.format(100))
    assert open_recording(tmp_path / input_name, ReaderOptions()).read_frame(0).camera == CAMERA


def test_camera_is_never_guessed(tmp_path):
    write_image(tmp_path / "1.png", 1000)
    with pytest.raises(RecordingError, match="--camera"):
        open_recording(tmp_path, ReaderOptions())
    with pytest.raises(RecordingError, match="cx=314.5, cy=235.5 does not fit a 8x8 image"):
        open_recording(tmp_path, ReaderOptions(KINECT))
    (tmp_path / "camera.yaml").write_text(CALIBRATION.format(100))
    (tmp_path / "camera.yml").write_text(CALIBRATION.format(200))
    with pytest.raises(RecordingError, match="camera.yaml and camera.yml differ"):
        open_recording(tmp_path, ReaderOptions())
    options = ReaderOptions(calibration_path=tmp_path / "camera.yml")
    assert open_recording(tmp_path, options).read_frame(0).camera.fx == 200
    write_image(tmp_path / "2.png", 1000, shape=(16, 16))
    with pytest.raises(RecordingError, match="2.png is not the size of 1.png"):
        read_values(tmp_path)


def read_label_pairs(recording):
    return [(frame.depth_mm[0, 0], truth.labels[0, 0]) for frame, truth in recording.read_pairs(9)]


def test_labels_are_paired_by_number(tmp_path):
    options = ReaderOptions(CAMERA)
    for number in (1, 2, 3, 10):
        write_image(tmp_path / f"depth/depth_{number:05}.png", number)
    write_image(tmp_path / "labelled/lbl_1.png", 1, np.uint8)
    write_image(tmp_path / "labelled/lbl_3.png", 3, np.uint8, (8, 8, 3))  # grey, saved as colour
    write_image(tmp_path / "labelled/lbl_10.png", 4)  # saved with 16 bits
    write_image(tmp_path / "labelled/lbl_77.png", 0, np.uint8)
    recording = open_labelled(tmp_path, options)
    assert read_label_pairs(recording) == [(1, 1), (3, 3), (10, 4)]
    assert recording.notes == ["1 depth images and 1 label images are unpaired"]

    write_image(tmp_path / "labelled/lbl_2.png", 1, np.uint8, (4, 4))
    with pytest.raises(RecordingError, match="4x4, but its frame is 8x8"):
        read_label_pairs(open_labelled(tmp_path, options))
    write_image(tmp_path / "labelled/lbl_01 copy.png", 1, np.uint8)
    with pytest.raises(RecordingError, match="same number"):
        open_labelled(tmp_path, options)


def test_labels_with_the_same_names_are_paired_by_name(tmp_path):
    for name in ("depth", "Labels"):
        write_series(tmp_path / name, ["door.png", "door (1).png", "hall (1).png"])
    recording = open_labelled(tmp_path, ReaderOptions(CAMERA))
    assert read_label_pairs(recording) == [(1, 1), (2, 2), (3, 3)]


def test_dump_holds_kinect_disparity(tmp_path):
    disparity = np.resize(np.array([600, 1000, 1085, 2047], "<u2"), (480, 640))
    (tmp_path / "d-12.500000-7.pgm").write_bytes(b"P5 640 480 65535\n" + disparity.tobytes())
    (tmp_path / "INDEX.txt").write_bytes(b"a-12.4-6.dump\r\nd-12.500000-7.pgm\r\nr-12.6-8.ppm\r\n")
    recording = open_recording(tmp_path, ReaderOptions())
    (frame,) = recording
    assert (recording.has_timestamps, frame.camera, frame.stamp_ns) == (True, KINECT, 125 * 10**8)
    assert frame.depth_mm[0, :4].tolist() == [672, 3848, 0, 0]
