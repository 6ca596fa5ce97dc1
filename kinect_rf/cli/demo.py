"""Run the driver and classifier nodes on a bundled clip, and print what a subscriber receives."""

import argparse
import itertools
from contextlib import closing
from pathlib import Path
from typing import Any

from kinect_rf.cli import common

EXAMPLE = "kinect-rf demo --out demo.png"
JOINT_TABLE_HEADER = "  joint               x_m     y_m     z_m  score  visible"
MAX_SKIPPED_FRAMES = 150


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out", type=common.parse_path, default=Path("demo.png"), help="the overlay image to save"
    )
    parser.add_argument(
        "--frames", type=common.parse_positive_int, default=5, help="the number of frames to print"
    )


def run(arguments: argparse.Namespace) -> None:
    import numpy as np

    from kinect_rf.nodes import demo
    from kinect_rf.visualization import writers

    writers.validate_image_path(arguments.out)
    with closing(demo.receive_frames()) as stream:
        for frame in itertools.islice(stream, MAX_SKIPPED_FRAMES):  # a wave takes time to recognize
            if any("waving" in _get_class_ids(person) for person in frame.people.detections):
                break
        frames = list(itertools.islice(stream, arguments.frames))
    print(common.TABLE_HEADER)
    for frame_index, frame in enumerate(frames):
        _print_parts(frame_index, frame.detections)
    _print_people(frames[-1].people, frames[-1].skeletons)
    image = frames[-1].overlay
    writers.save_image(arguments.out, np.reshape(image.data, (image.height, image.width, 3)))
    print(f"\nsaved {arguments.out}")


def _get_class_ids(detection: Any) -> list[str]:
    return [result.hypothesis.class_id for result in detection.results]


def _print_parts(frame_index: int, detections: Any) -> None:
    for detection in detections.detections:
        person_id, name = detection.id.split("/")
        result, bbox = detection.results[0], detection.bbox
        position, center = result.pose.pose.position, bbox.center.position
        x0, y0 = center.x - bbox.size_x / 2, center.y - bbox.size_y / 2
        box, xyz = (
            (x0, y0, x0 + bbox.size_x, y0 + bbox.size_y),
            (position.x, position.y, position.z),
        )
        score = result.hypothesis.score
        print(common.format_table_row(frame_index, person_id, name, xyz, score, box))


def _print_people(people: Any, skeletons: Any) -> None:
    from kinect_rf.messages.skeletons import read_skeletons

    skeleton_by_id = read_skeletons(skeletons)
    for person in people.detections:
        activities = ", ".join(_get_class_ids(person)[1:])
        print(f"\nperson {person.id} in the last frame: {activities}")
        print(JOINT_TABLE_HEADER)
        for name, joint in skeleton_by_id[person.id].items():
            position = "".join(f"{metres:8.3f}" for metres in joint.xyz)
            print(f"  {name:15}{position}{joint.score:7.2f}  {'yes' if joint.visible else 'no'}")
