# yaml-language-server: $schema=../schema.json
# What the robust presets add to the paper's: the mess of a real cell, and the faults of a real camera.

scene:
  table:   # the robot and the things stand on it; null puts them on the floor
    length_m: {uniform: [1.5, 3.0], times: robot_size}
    width_m: {uniform: [1.5, 2.2], times: robot_size}
    height_m: {uniform: [0.6, 0.9], times: robot_size}
    x_m: {uniform: [-0.1, 0.1], times: robot_size}
    y_m: {uniform: [-0.1, 0.1], times: robot_size}
    heading_deg: {uniform: [0, 360]}

image:
  quality: {uniform: [55, 95]}

objects:
  block:
    place:
      tilt_deg: {choice: [0, 1, 2, 4], weights: [6, 2, 1, 1]}   # as on gravel

distractors:
  clutter:   # no boxes, which nothing would tell from the block
    shape: [cylinder, cone, sphere]
    count: {uniform: [0, 5]}
    size_mm:
      x: {uniform: [20, 90], times: robot_size}
      y: {constant: 20, times: robot_size}
      z: {log_uniform: [20, 250], times: robot_size}
    place: {radius_m: {constant: 0.75, times: robot_size}}
  paper:
    shape: paper
    count: {choice: [0, 4, 8], weights: [2, 1, 1]}
    size_mm:
      x: {uniform: [40, 150], times: robot_size}
      y: {uniform: [30, 100], times: robot_size}
      z: {uniform: [0.5, 4], times: robot_size}
    place: {radius_m: {constant: 0.6, times: robot_size}, lift_mm: {uniform: [0, 1], times: robot_size}}
  cable:
    shape: cable
    count: {choice: [0, 1, 2]}
    size_mm:
      x: {constant: 800, times: robot_size}
      y: {constant: 240, times: robot_size}
      z: {constant: 8, times: robot_size}
    scale: {uniform: [0.5, 1.2]}
    place: {radius_m: {constant: 0.6, times: robot_size}}
  gravel:
    shape: gravel
    count: {choice: [0, 3, 6], weights: [6, 1, 1]}
    size_mm:
      x: {constant: 400, times: robot_size}
      y: {constant: 400, times: robot_size}
      z: {constant: 8, times: robot_size}
    scale: {uniform: [0.6, 1.3]}
    place: {radius_m: {constant: 0.5, times: robot_size}}

camera:
  lens:
    principal_point_px: {uniform: [-6, 6]}
    k1: {uniform: [-0.25, 0.15]}
    k2: {uniform: [-0.05, 0.1]}
    p1: {uniform: [-0.002, 0.002]}
    p2: {uniform: [-0.002, 0.002]}
  effects:
    exposure_ev: {normal: {mean: 0, std: 0.4, min: -1.2, max: 0.8}}
    white_balance_k: {uniform: [5000, 8000]}
    vignetting: {uniform: [0, 0.4]}
    blur_px: {choice: [0, 0.5, 0.8, 1.3], weights: [5, 3, 2, 1]}
    noise: {log_uniform: [0.002, 0.03]}

backgrounds:
  folder: null   # your photographs, shown around the table
  painted: 256   # without those, this many pictures of crowded rooms; 0 shows the walls
  share: 0.5

materials:
  robot: {keep: 0.35, jitter: 0.25}
  table: {tile_m: {log_uniform: [0.3, 2.0], times: robot_size}, specular: {uniform: [0, 0.3]}}
  clutter: {each_link: 1}
  paper: {contrast: {choice: [0, 0.3], weights: [3, 1]}, saturation: {uniform: [0, 0.15]}, value: {uniform: [0.8, 1]}, tint: 0, each_link: 0.5}
  cable: {contrast: 0, value: {log_uniform: [0.08, 0.9]}, each_link: 1}
  gravel: {keep: 0.4, jitter: 0.6, specular: 0}

lights:
  key:
    strength: {uniform: [0.35, 1.0]}
  fill:
    elevation_deg: {uniform: [10, 70]}
    temperature_k: {uniform: [3000, 9000]}
    strength: {uniform: [0, 0.4]}
    softness_deg: 30
  rim:
    elevation_deg: {uniform: [10, 70]}
    temperature_k: {uniform: [3000, 9000]}
    strength: {uniform: [0, 0.25]}
    softness_deg: 30

ambient:
  strength: {uniform: [0.12, 0.5]}
