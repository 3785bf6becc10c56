"""The ROS 2 node and its client. Only this package imports rclpy."""
