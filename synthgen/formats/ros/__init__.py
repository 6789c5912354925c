"""ROS without ROS: frames from bags, and calibrations in the forms that ROS takes."""
