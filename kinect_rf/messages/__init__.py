"""ROS message codecs, shared by the nodes and the bag reader and writer."""
