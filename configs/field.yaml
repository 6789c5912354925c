# yaml-language-server: $schema=schema.json
# A benchmark, never for training. Published figures depend on every value here.
extends: lab
description: "Benchmark: like lab, with dirt, sand and gravel under a slightly tilted block"

objects:
  block:
    place: {tilt_deg: {uniform: [0, 4]}, lift_mm: {uniform: [0, 2], times: robot_size}}

distractors:
  gravel:
    shape: gravel
    count: {uniform: [8, 14]}
    size_mm:
      x: {constant: 400, times: robot_size}
      y: {constant: 400, times: robot_size}
      z: {constant: 9, times: robot_size}
    scale: {uniform: [0.6, 1.3]}
    place: {radius_m: {constant: 0.5, times: robot_size}}

textures: {families: dirt}

materials:
  table: {contrast: {uniform: [0.75, 1]}, specular: 0}
  block: {contrast: {uniform: [0.1, 0.35]}}
  walls: {contrast: 0.05}
  gravel: {keep: 1, specular: 0}
