# yaml-language-server: $schema=schema.json
# For `synthgen train --method dense`. That method learns from small windows, so the litter is thicker here.
extends: coarse-robust
description: Wide views of the robot and a block among litter, for the dense method
n: 40_000

distractors:
  paper:
    count: {choice: [0, 8, 24], weights: [1, 1, 1]}
    size_mm:
      z: {log_uniform: [0.5, 8], times: robot_size}
  gravel:
    count: {choice: [0, 4, 10], weights: [4, 1, 1]}

camera:
  radius_m: {uniform: [1.0, 2.6], times: robot_size}
  height_m: {uniform: [0.45, 1.5], times: robot_size}
  focal_length_mm: {uniform: [38, 62]}
  effects: {blur_px: {choice: [0, 0.5, 1], weights: [6, 3, 1]}}   # photographs are larger, and sharp once shrunk
  lens: {k1: 0, k2: 0, p1: 0, p2: 0}   # too slight to show in a window; the solver fits it

materials:
  block: {contrast: {choice: [1, 0.5, 0.15], weights: [1, 1, 1]}}
  paper: {saturation: {uniform: [0, 0.6]}, value: {uniform: [0.5, 1]}}
