# What stands in the world: an ABB IRB120 with a clamp, on the floor of a large room.
# Paths are relative to this file.

room:
  size_m: 20            # 20 m x 20 m, so that the walls show in some images
  height_m: 5

robot:
  model: irb120         # the built-in model, or a URDF or xacro file (--robot)
  tool_link: null       # found by itself unless the arm's end is ambiguous (--tool-link)
  approach: z           # the axis of the tool link that points at the work
  reference_length_m: 1.004   # the IRB120's length from joint to joint; see `times: robot_size`

tool:
  model: auto           # the built-in clamp unless the robot has fingers; or clamp, none, a URDF, a mesh
