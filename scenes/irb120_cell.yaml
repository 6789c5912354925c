# What stands in the world: an ABB IRB120 with a clamp, on the floor of a large room.
# Paths are relative to this file.

room:
  size_m: 20            # 20 m x 20 m, so that the walls show in some images
  height_m: {constant: 5, times: robot_size, at_least: 5}

robot:
  model: irb120         # the built-in model, or a URDF, xacro or MJCF file (--robot)
  tool_link: null       # the link that carries the tool; null finds it (--tool-link)
  approach: auto        # the axis of the tool link that points at the work, such as z or -x
  reference_length_m: 1.004   # the IRB120's length from joint to joint; see `times: robot_size`

tool:
  model: auto           # the robot's own gripper, or else the built-in clamp; or clamp, none, a URDF, a mesh
