# yaml-language-server: $schema=schema.json
# A benchmark, never for training. Published figures depend on every value here.
extends: lab
description: "Benchmark: like lab, with pieces of paper that pass for blocks"

distractors:
  paper:   # about the block's size and colour
    shape: paper
    count: {uniform: [18, 30]}
    size_mm:
      x: {uniform: [50, 130], times: robot_size}
      y: {uniform: [35, 80], times: robot_size}
      z: {log_uniform: [0.5, 8], times: robot_size}
    place: {radius_m: {constant: 0.6, times: robot_size}, lift_mm: {uniform: [0, 1], times: robot_size}}

materials:
  paper: {contrast: 0.1, saturation: {uniform: [0, 0.45]}, value: {uniform: [0.6, 1]}, each_link: 1}
