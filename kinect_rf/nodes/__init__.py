"""The ROS 2 nodes, which only convert messages and report status. Only this package imports rclpy."""
