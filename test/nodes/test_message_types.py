"""The locally generated message packages have upstream's type hashes, so they are wire compatible."""

import importlib

from kinect_rf.messages import typestore

# From vision_msgs 4.1.1 and hri_msgs 2.0.0.
UPSTREAM_HASHES = {
    "vision_msgs/msg/Detection2DArray": "214274120007f4a683866481336b70310268cfa107aebe9d594a6acf75bda968",
    "vision_msgs/msg/Detection3DArray": "793f5eab9595ac1c0da07873cc859db42eae51f0ee76056db8562515d830e018",
    "vision_msgs/msg/LabelInfo": "3d37df4015cdf660cc851c51897f2acd957e1ca6205ba0a99aebffb9406b0783",
    "hri_msgs/msg/BodyPosture": "fa4258f18cc616a912e5aa1d48dbfead0fa5235a8546b4c69b70d64db7cef570",
    "hri_msgs/msg/Gesture": "fbf9f3c4cb8a64e63a1cf819affbb09a32915da45d4786c701eed225193b7f4a",
    "hri_msgs/msg/IdsList": "7e0812d1ac945c98fd3e393568d581ad0ab567f37b24eff633eab778c1bfe62d",
    "hri_msgs/msg/NormalizedRegionOfInterest2D": (
        "2e50c93f1ca166ee77af9a5424dc951ae4e452b740162a7f83c082d917dcaff5"
    ),
    "hri_msgs/msg/Skeleton2D": "1cb61f012db6ca43c48fa0097ccab9a00108ea39323c13f01bb983323c1e3420",
}


def get_advertised_hash(graph, message_type):
    package, _, name = message_type.split("/")
    message_class = getattr(importlib.import_module(f"{package}.msg"), name)
    topic = graph.node.create_publisher(message_class, name, 1).topic_name
    (endpoint,) = graph.wait_until(lambda: graph.node.get_publishers_info_by_topic(topic))
    return bytes(endpoint.topic_type_hash.value).hex()


def test_the_installed_types_have_upstreams_hashes(graph):
    assert {name: get_advertised_hash(graph, name) for name in UPSTREAM_HASHES} == UPSTREAM_HASHES


def test_the_type_store_has_the_hashes_of_the_installed_types(graph):
    for name in ("tf2_msgs/msg/TFMessage", *(n for n in UPSTREAM_HASHES if "vision_msgs" in n)):
        expected = f"RIHS01_{get_advertised_hash(graph, name)}"
        assert typestore.get_message_types().hash_rihs01(name) == expected
