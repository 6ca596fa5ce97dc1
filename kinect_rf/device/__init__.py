"""The Kinect, through freenect in a child process."""
