# The benchmarks' world: the IRB120 and its clamp on a table, in a small room.
extends: irb120_cell

room:
  size_m: {constant: 9, times: robot_size}
  height_m: {constant: 3.2, times: robot_size}

table:
  length_m: {uniform: [1.5, 2.0], times: robot_size}
  width_m: {uniform: [1.4, 1.6], times: robot_size}
  height_m: {constant: 0.75, times: robot_size}
  x_m: {uniform: [-0.05, 0.1], times: robot_size}
  heading_deg: {choice: [0, 90]}
