"""The dense method: the robot is the calibration target, for the cameras and then for the block."""
