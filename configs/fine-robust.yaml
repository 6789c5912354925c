# yaml-language-server: $schema=schema.json
# `synthgen presets fine` and `synthgen presets robust` print the two files that this one joins.
extends: [fine, robust]
description: Like fine, with a table, clutter, several lights and camera effects

distractors:   # a close-up shows only what lies near the clamp
  clutter: {count: {uniform: [0, 3]}, place: {around: tool, radius_m: {constant: 0.35, times: robot_size}}}
  paper: {count: {choice: [0, 2, 5], weights: [2, 1, 1]}, place: {around: tool, radius_m: {constant: 0.25, times: robot_size}}}
  cable: {place: {around: tool, radius_m: {constant: 0.2, times: robot_size}}}
  gravel: {count: {choice: [0, 2, 4], weights: [6, 1, 1]}, place: {around: tool, radius_m: {constant: 0.15, times: robot_size}}}
