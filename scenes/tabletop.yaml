# A jointed object on a table, in a room. Lengths follow the object, whose diagonal in metres is its `robot_size`.

room:
  size_m: {uniform: [6, 7], times: robot_size}
  height_m: {uniform: [4, 4.5], times: robot_size}

table:
  length_m: {uniform: [2, 3.5], times: robot_size}
  width_m: {uniform: [1.9, 2.6], times: robot_size}
  height_m: {uniform: [0.3, 1.6], times: robot_size}
  heading_deg: {uniform: [0, 360]}

robot:
  model: laptop   # or cabinet, cupboard, train, or your URDF (--robot)
  kind: object
  reference_length_m: 1
