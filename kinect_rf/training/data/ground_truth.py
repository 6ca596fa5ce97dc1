"""Complete a user's ground truth: the 3D position of each part, and the person it belongs to."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from kinect_rf import labels, regions
from kinect_rf.annotation import BoxAnnotation, GroundTruth
from kinect_rf.components import get_box_slices
from kinect_rf.frame import Frame, LabelledFrame
from kinect_rf.geometry import quaternion_to_matrix
from kinect_rf.people import Part, Person
from kinect_rf.skeleton import JOINT_INDEX, NO_SKELETON, Skeleton
from kinect_rf.stages.sampling import REACH_MM
from kinect_rf.training.data import surfaces

MAX_PERSON_COUNT = 255  # in one frame, as instance images are uint8
SKULL_DEPTH_M, PALM_DEPTH_M = 0.065, 0.012  # behind the median of the visible surface
MAX_PART_RADIUS_M = 0.22  # farther pixels in a part's box belong to someone else
HEAD_MERGE_RADIUS_M, HAND_MERGE_RADIUS_M = 0.17, 0.12  # for components of one label
MIN_HEAD_AREA_M2, MIN_HAND_AREA_M2 = 0.005, 0.0008  # of a component that has no box annotation
JOINT_MATCH_RADIUS_M = 0.2  # from an anonymous part to its joint in a skeleton
_SIDES = (labels.LEFT_HAND, labels.RIGHT_HAND)
_JOINTS_BY_LABEL = {
    labels.HEAD: ("head",),
    labels.HAND: ("left_hand", "right_hand"),
    labels.LEFT_HAND: ("left_hand",),
    labels.RIGHT_HAND: ("right_hand",),
}


@dataclass(frozen=True, eq=False)
class _MeasuredPart:
    annotation: BoxAnnotation
    part: Part
    pixels: tuple[np.ndarray, np.ndarray]
    """Rows and columns."""

    def get_distance_m(self, other: "_MeasuredPart") -> float:
        return math.dist(self.part.xyz, other.part.xyz)

    def get_column(self) -> float:
        return float(self.pixels[1].mean())


@dataclass
class _PartGroup:
    """The parts of one person."""

    name: str
    head: _MeasuredPart | None = None
    hands: list[_MeasuredPart] = field(default_factory=list)

    def accepts_hand(self, hand: _MeasuredPart) -> bool:
        known_sides = {other.annotation.label for other in self.hands} - {labels.HAND}
        return len(self.hands) < 2 and hand.annotation.label not in known_sides

    def get_hands_by_side(self) -> dict[int, _MeasuredPart]:
        """Hands of unknown side are assigned as if the person faced the camera."""
        hands = {hand.annotation.label: hand for hand in self.hands}
        hands.pop(labels.HAND, None)
        unknown = [hand for hand in self.hands if hand.annotation.label == labels.HAND]
        unknown.sort(key=_MeasuredPart.get_column, reverse=True)
        free_sides = [side for side in _SIDES if side not in hands]
        if len(unknown) == 1 and self.head and unknown[0].get_column() < self.head.get_column():
            free_sides.reverse()
        return hands | dict(zip(free_sides, unknown, strict=False))


def complete_ground_truth(frame: Frame, ground_truth: GroundTruth) -> LabelledFrame:
    """Return `frame` with its people. Only head and hand pixels get an instance id.

    A hand of unknown side keeps the label HAND in the image. A box with no depth is left out.
    """
    boxes, skeletons = ground_truth.boxes or [], ground_truth.skeletons
    if ground_truth.labels is None:
        image = surfaces.rasterize_boxes(frame, boxes)
    else:
        image, components = surfaces.segment_label_image(frame, ground_truth.labels)
        if ground_truth.boxes is None:
            boxes = _merge_components(frame, image, components)
    parts = [
        _name_by_skeleton(part, skeletons)
        for box in boxes
        if (part := _measure_part(frame, image, box))
    ]
    groups = _group_parts(parts)
    names = {group.name for group in groups}
    groups += [
        _PartGroup(name)
        for name, skeleton in skeletons.items()
        if name not in names and skeleton.visible.any()
    ]
    instances, people, headless = np.zeros(image.shape, np.uint8), list[Person](), list[Person]()
    for instance_id, group in enumerate(groups[:MAX_PERSON_COUNT], 1):
        for part in filter(None, (group.head, *group.hands)):
            instances[part.pixels] = instance_id
        hands = group.get_hands_by_side()
        left_hand, right_hand = (hands[side].part if side in hands else None for side in _SIDES)
        head, joints = (
            group.head.part if group.head else None,
            skeletons.get(group.name, NO_SKELETON),
        )
        person = Person(head, left_hand, right_hand, instance_id, joints=joints)
        (people if head else headless).append(person)
    image = np.where(image == labels.UNLABELLED, np.uint8(regions.UNLABELLED), image)
    return LabelledFrame(
        frame, image, instances, people, list(map(_compute_facing, people)), headless
    )


def _measure_part(
    frame: Frame, image: np.ndarray, annotation: BoxAnnotation
) -> _MeasuredPart | None:
    window, is_head = get_box_slices(annotation.box), annotation.label == labels.HEAD
    part_labels = [labels.HEAD] if is_head else [annotation.label, labels.HAND]
    rows, columns = np.nonzero(np.isin(image[window], part_labels) & (frame.depth_mm[window] > 0))
    if not len(rows):
        return None
    rows, columns = rows + window[0].start, columns + window[1].start
    points = frame.camera.unproject(columns, rows, frame.depth_mm[rows, columns] / 1000)
    median = np.median(points, axis=0)
    is_inlier = np.linalg.norm(points - (annotation.xyz or median), axis=1) < MAX_PART_RADIUS_M
    if not is_inlier.any():
        return None
    offset_m = SKULL_DEPTH_M if is_head else PALM_DEPTH_M
    xyz = np.array(annotation.xyz or median * (1 + offset_m / max(math.hypot(*median), 0.1)))
    points = np.vstack([points[is_inlier], xyz])
    low, high = points.min(axis=0), points.max(axis=0)
    high[2] = max(high[2], 2 * xyz[2] - low[2])  # the far side mirrors the near one
    bounds = (*low.tolist(), *high.tolist())
    part = Part(
        annotation.box, tuple(xyz.tolist()), 1.0, bounds, orientation=annotation.orientation
    )
    return _MeasuredPart(annotation, part, (rows[is_inlier], columns[is_inlier]))


def _merge_components(
    frame: Frame, image: np.ndarray, components: list[BoxAnnotation]
) -> list[BoxAnnotation]:
    """Return one box for each part, though holes or an arm may split it. Drop small components."""
    parts: list[_MeasuredPart] = []
    for component in filter(None, (_measure_part(frame, image, box) for box in components)):
        is_head = component.annotation.label == labels.HEAD
        radius_m = HEAD_MERGE_RADIUS_M if is_head else HAND_MERGE_RADIUS_M
        for index, part in enumerate(parts):
            is_same_label = part.annotation.label == component.annotation.label
            if is_same_label and part.get_distance_m(component) < radius_m:
                a, b = part.annotation.box, component.annotation.box
                box = min(a[0], b[0]), min(a[1], b[1]), max(a[2], b[2]), max(a[3], b[3])
                parts[index] = replace(part, annotation=replace(part.annotation, box=box))
                break
        else:
            pixel_area_m2 = component.part.xyz[2] ** 2 / frame.camera.fx / frame.camera.fy
            min_area_m2 = MIN_HEAD_AREA_M2 if is_head else MIN_HAND_AREA_M2
            if len(component.pixels[0]) * pixel_area_m2 >= min_area_m2:
                parts.append(component)
    return [part.annotation for part in parts]


def _name_by_skeleton(part: _MeasuredPart, skeletons: Mapping[str, Skeleton]) -> _MeasuredPart:
    """Give an anonymous part the name of the skeleton whose joint it is."""
    matches = [
        (distance_m, name)
        for name, skeleton in skeletons.items()
        for joint in _JOINTS_BY_LABEL[part.annotation.label]
        if (distance_m := math.dist(skeleton[joint].xyz, part.part.xyz)) < JOINT_MATCH_RADIUS_M
    ]
    if part.annotation.person or not matches:
        return part
    return replace(part, annotation=replace(part.annotation, person=min(matches)[1]))


def _group_parts(parts: list[_MeasuredPart]) -> list[_PartGroup]:
    """Return a group for each head, then groups of the hands that belong to no head.

    A hand goes to the head with its person's name. If either is anonymous, it goes to the nearest
    head within reach that lacks that hand.
    """
    heads = [part for part in parts if part.annotation.label == labels.HEAD]
    hands = [part for part in parts if part.annotation.label != labels.HEAD]
    groups, candidates = [_PartGroup(head.annotation.person, head) for head in heads], []
    for head, group in zip(heads, groups, strict=True):
        for hand in hands:
            is_anonymous = not (group.name and hand.annotation.person)
            distance_m = head.get_distance_m(hand)
            if (
                distance_m < REACH_MM / 1000
                if is_anonymous
                else group.name == hand.annotation.person
            ):
                candidates.append((is_anonymous, distance_m, group, hand))
    for _, _, group, hand in sorted(candidates, key=lambda candidate: candidate[:2]):
        if hand in hands and group.accepts_hand(hand):
            hands.remove(hand)
            group.hands.append(hand)
    for hand in hands:
        name = hand.annotation.person
        for group in groups[len(heads) :]:
            is_within_reach = group.hands[0].get_distance_m(hand) < REACH_MM / 1000
            if group.name == name and (name or is_within_reach) and group.accepts_hand(hand):
                group.hands.append(hand)
                break
        else:
            groups.append(_PartGroup(name, hands=[hand]))
    return groups


def _compute_facing(person: Person) -> float:
    """Return the chest's facing from the shoulders, or else the face's; NaN if both are unknown."""
    assert person.head
    x, _, z = person.head.xyz
    if person.joints:
        positions = person.joints.positions
        left_axis = (
            positions[JOINT_INDEX["left_shoulder"]] - positions[JOINT_INDEX["right_shoulder"]]
        )
        if (width_m := np.linalg.norm(left_axis)) > 0:  # false for NaN
            return float(left_axis @ (z, 0, -x) / math.hypot(x, z) / width_m)
    if person.head.orientation is None:
        return math.nan
    forward_axis = quaternion_to_matrix(person.head.orientation)[:, 0]
    return float(-forward_axis @ person.head.xyz / np.linalg.norm(person.head.xyz))
