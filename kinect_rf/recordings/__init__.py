"""Read bags, image directories, dumps and videos as frames, and write bags. ROS is not needed."""
