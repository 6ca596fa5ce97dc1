"""People as RViz markers."""

from collections.abc import Iterator, Sequence
from typing import Any

from builtin_interfaces.msg import Duration
from geometry_msgs import msg as geometry_msgs
from std_msgs.msg import ColorRGBA
from visualization_msgs.msg import Marker, MarkerArray

from kinect_rf.geometry import Point
from kinect_rf.nodes.managed import create_ros_header
from kinect_rf.people import Person
from kinect_rf.skeleton import BONES
from kinect_rf.visualization.overlay import PART_COLOURS

WHITE = ColorRGBA(r=1.0, g=1.0, b=1.0, a=1.0)
VISIBLE_BONE_COLOUR = ColorRGBA(r=1.0, g=0.8, b=0.2, a=1.0)
ESTIMATED_BONE_COLOUR = ColorRGBA(r=0.4, g=0.4, b=0.4, a=1.0)
LIFETIME = Duration(sec=1)  # so that RViz removes the markers when frames stop
_ID_OFFSET_M = 0.22  # above the head


def create_markers(header: Any, people: Sequence[Person]) -> MarkerArray:
    """Return markers that replace all earlier ones. A marker's id is its person's."""
    ros_header = create_ros_header(header)
    markers = [Marker(header=ros_header, action=Marker.DELETEALL)]
    for person in people:
        for marker in _create_person_markers(person):
            marker.header, marker.id, marker.lifetime = ros_header, person.id, LIFETIME
            markers.append(marker)
    return MarkerArray(markers=markers)


def _create_person_markers(person: Person) -> Iterator[Marker]:
    for name, part in person.parts():
        blue, green, red = (channel / 255 for channel in PART_COLOURS[name])
        colour = ColorRGBA(r=red, g=green, b=blue, a=0.8)
        yield _create_marker(name, Marker.SPHERE, *part.get_cuboid(), colour)
    if head := person.head or person.joints.get("head"):
        x, y, z = head.xyz
        position = x, y - _ID_OFFSET_M, z
        id_marker = _create_marker("id", Marker.TEXT_VIEW_FACING, position, (0.0, 0.0, 0.12), WHITE)
        id_marker.text = str(person.id)
        yield id_marker
    if person.head and person.head.orientation:
        arrow = _create_marker("gaze", Marker.ARROW, person.head.xyz, (0.35, 0.02, 0.02), WHITE)
        x, y, z, w = person.head.orientation
        arrow.pose.orientation = geometry_msgs.Quaternion(x=x, y=y, z=z, w=w)
        yield arrow
    if joints := person.joints:
        lines = _create_marker("skeleton", Marker.LINE_LIST, (0.0,) * 3, (0.02, 0.0, 0.0), WHITE)
        points = [geometry_msgs.Point(x=x, y=y, z=z) for x, y, z in joints.positions.tolist()]
        indices = [index for bone in BONES for index in bone]
        lines.points = [points[index] for index in indices]
        lines.colors = [
            VISIBLE_BONE_COLOUR if joints.visible[index] else ESTIMATED_BONE_COLOUR
            for index in indices
        ]
        yield lines


def _create_marker(
    namespace: str, marker_type: int, xyz: Point, scale_m: Point, colour: ColorRGBA
) -> Marker:
    marker = Marker(ns=namespace, type=marker_type, color=colour)
    position, scale = marker.pose.position, marker.scale
    position.x, position.y, position.z = map(float, xyz)
    scale.x, scale.y, scale.z = map(float, scale_m)
    return marker
