"""Measurements of mendflow. None of this is installed with it."""
