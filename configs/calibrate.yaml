# yaml-language-server: $schema=schema.json
# For `synthgen calibrate`: a robot alone in a crowded room, seen from nearby. Render it with your --robot.
extends: dense
description: The robot alone, from close by and through wide lenses, for calibration
n: 20_000

scene:
  room: {size_m: {uniform: [6, 10], times: robot_size}, height_m: {uniform: [3, 4], times: robot_size}}
  tool: {model: none}   # or the URDF or mesh of what your robot carries

image: {width: 192, height: 192}
labels: {target: none}
objects: {block: null}

robot:
  base: {x_m: {uniform: [-0.5, 0.5], times: robot_size}, y_m: {uniform: [-0.5, 0.5], times: robot_size}}

distractors:
  paper: null
  gravel: null
  cable: {count: {uniform: [0, 4]}}
  clutter:   # on the table, and at times in front of the robot
    shape: [box, box, cylinder, sphere]
    count: {uniform: [0, 8]}
    size_mm:
      x: {uniform: [40, 260], times: robot_size}
      y: {uniform: [40, 200], times: robot_size}
      z: {log_uniform: [30, 300], times: robot_size}

camera:
  radius_m: {log_uniform: [0.45, 1.5], times: robot_size}   # the nearest are within reach, and see only a part
  height_m: {uniform: [0.1, 0.9], times: robot_size}
  aim: {at: robot, radius_m: {constant: 0.15, times: robot_size}, height_m: {uniform: [-0.1, 0.1], times: robot_size}}
  toward_tip: {choice: [0, 0.45, 0.6, 0.7, 0.78], weights: [8, 1, 1, 1, 1]}   # the hand may hide the rest
  roll_deg: {normal: {mean: 0, std: 7, min: -25, max: 25}}
  focal_length_mm: {log_uniform: [14, 36]}   # 37 to 81 degrees across the shorter side
  keep: {in_frame: [tip], central_share: 1, visible: []}

backgrounds: {painted: 2000, share: 0.8}

materials:
  robot: {keep: 0.4, jitter: 0.3, brightness: {uniform: [0.5, 1.15]}, tint: {uniform: [0, 0.2]}, specular: {uniform: [0, 0.9]}, roughness: {uniform: [0.12, 0.6]}}
  walls: {tile_m: {log_uniform: [1, 8]}}
  paper: null
  gravel: null
  block: null
