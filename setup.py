"""Lets pip install the library without ROS. The metadata is in pyproject.toml; colcon uses CMakeLists.txt."""

from setuptools import setup

setup()
