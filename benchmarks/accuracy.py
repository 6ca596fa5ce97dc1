"""Accuracy on synthetic stills that training never saw. Give a model file to score another."""

import math
import sys
from collections import defaultdict

import numpy as np
from joblib import Parallel, delayed

from benchmarks.common import print_row
from kinect_rf import Detector, Part, Person, labels
from kinect_rf.frame import LabelledFrame
from kinect_rf.geometry import quaternion_to_matrix
from kinect_rf.people import PART_NAMES
from kinect_rf.synth import SCENARIOS, render_any_view_frame, render_random_frame
from kinect_rf.synth.sensors import SENSORS

SEED, UPRIGHT_FRAME_COUNT, SCENARIO_FRAME_COUNT = 1001, 600, 250
HIT_RADIUS_M, MAX_RANGE_M, MIN_VISIBLE_JOINT_COUNT = 0.1, 4.5, 4
MODEL_PATH = sys.argv[1] if sys.argv[1:] else None

Outcomes = dict[str, list]  # not a type statement, which workers cannot import from __main__


def get_yaw_and_pitch_deg(head: Part) -> np.ndarray:
    x, y, z = quaternion_to_matrix(head.orientation)[:, 0]
    return np.degrees([math.atan2(x, -z), math.asin(y)])


def score_parts(outcomes: Outcomes, labelled: LabelledFrame, index: int, person: Person) -> None:
    expected = labelled.people[index]
    if expected.head.xyz[2] <= 2:
        difference = get_yaw_and_pitch_deg(person.head) - get_yaw_and_pitch_deg(expected.head)
        outcomes["angles"].append(np.abs((difference + 180) % 360 - 180))
    for name in PART_NAMES:
        part, true_part = getattr(person, name), getattr(expected, name)
        is_hit = bool(part and true_part) and math.dist(part.xyz, true_part.xyz) < HIT_RADIUS_M
        if true_part and name != "head":
            outcomes["hand"].append(is_hit)
            outcomes["front hand" if labelled.facing[index] > 0.5 else "side hand"].append(is_hit)
        if part:
            outcomes["part scores"].append((part.score, is_hit))
        if is_hit:
            outcomes[f"{name[-4:]} faces"].append(
                np.abs(np.subtract(part.bounds, true_part.bounds)).mean()
            )
            outcomes["within spread"] += (
                np.abs(np.subtract(part.xyz, true_part.xyz)) < part.spread
            ).tolist()
        own_regions = labelled.regions[labelled.instances == index + 1]
        if not (own_regions == getattr(labels, name.upper())).any():
            outcomes["hidden hand"].append(part is not None)


def score_upright_people(sensor: str) -> Outcomes:
    detector, outcomes = Detector(MODEL_PATH), defaultdict(list)
    for frame_index in range(UPRIGHT_FRAME_COUNT):
        labelled = render_random_frame(SEED, frame_index, (640, 480), sensor=sensor)
        depth_mm, is_person = labelled.frame.depth_mm, labelled.instances > 0
        result = detector.detect(depth_mm, labelled.frame.camera)
        is_removed = result.remove_people(depth_mm) < depth_mm
        masks = is_person, ~is_person & (depth_mm > 0)
        outcomes["removed"].append([(is_removed[mask].sum(), mask.sum()) for mask in masks])
        for index, expected in enumerate(labelled.people):
            if expected.head.xyz[2] <= MAX_RANGE_M:
                distances_m = [
                    math.dist(each.head.xyz, expected.head.xyz) for each in result.people
                ]
                outcomes["head"].append(min(distances_m, default=1) < HIT_RADIUS_M)
                if min(distances_m, default=1) < 2 * HIT_RADIUS_M:
                    score_parts(outcomes, labelled, index, result.people[np.argmin(distances_m)])
    return outcomes


def score_scenario(scenario: str) -> Outcomes:
    """A detection belongs to the person who has most of its pixels."""
    detector, outcomes = Detector(MODEL_PATH), defaultdict(list)
    for frame_index in range(SCENARIO_FRAME_COUNT):
        labelled = render_any_view_frame(SEED, frame_index, scenario=scenario)
        result = detector.detect(labelled.frame.depth_mm, labelled.frame.camera)
        person_by_id = {
            int(
                np.bincount(labelled.instances[result.instances == k], minlength=1).argmax()
            ): person
            for k, person in enumerate(result.everyone, 1)
        }
        outcomes["false positives"].append(len(result.everyone) - len(person_by_id.keys() - {0}))
        for instance_id, expected in enumerate(labelled.everyone, 1):
            if (is_visible := expected.joints.visible).sum() >= MIN_VISIBLE_JOINT_COUNT:
                outcomes["person"].append(instance_id in person_by_id)
                if person := person_by_id.get(instance_id):
                    errors_m = np.linalg.norm(
                        person.joints.positions - expected.joints.positions, axis=1
                    )
                    outcomes["joint"] += (errors_m[is_visible] < HIT_RADIUS_M).tolist()
                    outcomes["joint scores"] += zip(
                        person.joints.scores, errors_m < HIT_RADIUS_M, strict=True
                    )
                    outcomes["visibility"] += (person.joints.visible == is_visible).tolist()
    return outcomes


def print_percentage(name: str, values: list, **goal: float | None) -> None:
    print_row(name, 100 * np.mean(values), "%", **goal)


def print_calibration(name: str, pairs: list) -> None:
    scores, is_hit = np.array(pairs, float).T
    for low, high in ((0, 0.5), (0.5, 0.7), (0.7, 0.9), (0.9, 1)):
        if (mask := (scores > low) & (scores <= high)).any():
            print_percentage(f"{name} scoring {low} to {high} that are within 10 cm", is_hit[mask])


def main() -> None:
    jobs = [*map(delayed(score_upright_people), SENSORS), *map(delayed(score_scenario), SCENARIOS)]
    results = dict(zip([*SENSORS, *SCENARIOS], Parallel(2)(jobs), strict=True))
    for sensor in SENSORS:
        for part in ("head", "hand"):
            print_percentage(f"{sensor}: {part}s within 10 cm", results[sensor][part])
    outcomes = results["structured_light"]
    print_percentage("hands of people who face the camera", outcomes["front hand"])
    print_percentage(
        "hands of people seen from the side or back", outcomes["side hand"], min_value=45
    )
    print_percentage("fully hidden hands that are reported", outcomes["hidden hand"], max_value=5)
    for name, errors_deg in zip(("yaw", "pitch"), np.transpose(outcomes["angles"]), strict=True):
        print_row(f"head {name} up to 2 m, mean error", errors_deg.mean(), "deg")
        print_row("  median", np.median(errors_deg), "deg")
    for part in ("head", "hand"):
        print_row(
            f"{part} box faces, mean error",
            100 * np.mean(outcomes[f"{part} faces"]),
            "cm",
            max_value=2,
        )
    print_percentage("errors within one spread (68 if calibrated)", outcomes["within spread"])
    print_calibration("parts", outcomes["part scores"])
    people, rest = np.divide(*np.sum(outcomes["removed"], axis=0).T)
    print_percentage("remove_people: of people's pixels", [people], min_value=98)
    print_percentage("remove_people: of the rest", [rest], max_value=1)
    for scenario in SCENARIOS:
        outcomes = results[scenario]
        print_percentage(
            f"{scenario}: people found",
            outcomes["person"],
            min_value=85 if scenario == "lying" else None,
        )
        print_percentage("  their visible joints within 10 cm", outcomes["joint"])
        print_row("  false positives in 100 frames", 100 * np.mean(outcomes["false positives"]))
    print_calibration(
        "joints", [pair for name in SCENARIOS for pair in results[name]["joint scores"]]
    )
    print_percentage(
        "joints with the right visibility",
        [x for name in SCENARIOS for x in results[name]["visibility"]],
    )


if __name__ == "__main__":
    main()
