"""The parts and joint values of a jointed object, from one RGB-D image."""
