# yaml-language-server: $schema=schema.json
extends: [jointed, challenge]
description: "A toy train: four parts and three hinges"
scene: {robot: {model: train}}
distractors: {clutter: {scale: {constant: 0.6, times: robot_size}, place: {radius_m: {constant: 0.75, times: robot_size}}}}

camera:   # closer, since its parts are small
  radius_m: {uniform: [0.8, 1.6], times: robot_size}
  height_m: {uniform: [0.4, 1.3], times: robot_size}
