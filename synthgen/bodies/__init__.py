"""URDFs and meshes as arrays: kinematics, collision and levels of detail."""
