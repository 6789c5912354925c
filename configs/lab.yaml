# yaml-language-server: $schema=schema.json
# A benchmark, never for training: the 'lab' set of Loing, Marlet and Aubry (2018), after their Appendix B.
# Published figures depend on every value here. To try something else, extend this file.

description: "Benchmark: three webcams watch the three steps on a bare table"
n: 200   # block poses, of nine images each
validation_every: 0
scene: lab_cell

image: {width: 1080, height: 1080, quality: {uniform: [70, 88]}}

labels:
  target: object_in_base
  extras: [boxes]

robot:
  base: {x_m: {uniform: [-1, 1], times: robot_size}, y_m: {uniform: [-1, 1], times: robot_size}, heading_deg: {uniform: [0, 360]}}
  pose: three_steps   # a random pose; the clamp above the block; the clamp turned by 90 degrees
  tool_down:
    reach_m: {constant: 0.505, times: robot_size}
    height_mm: {constant: 150, times: robot_size}
    offset_mm: {uniform: [-60, 60], times: robot_size}

objects:
  block:
    shape: box
    size_mm:
      x: {constant: 80, times: robot_size}
      y: {constant: 50, times: robot_size}
      z: {constant: 40, times: robot_size}
    place: {radius_m: {constant: 0.505, times: robot_size}, reachable: true}

distractors:
  cable:   # the real robot has cables, which its model lacks
    shape: cable
    size_mm:
      x: {constant: 440, times: robot_size}
      y: {constant: 130, times: robot_size}
      z: {constant: 10, times: robot_size}
    place: {radius_m: {constant: 0.02, times: robot_size}, x_mm: {constant: -440, times: robot_size}, heading_deg: {uniform: [-15, 15]}}

camera:
  views: 3
  fan: {apart_deg: {uniform: [45, 65]}, toward: block}   # on the block's side of the robot, within about 120 degrees
  azimuth_deg: {uniform: [-60, 60]}
  radius_m: {uniform: [1.2, 2.5], times: robot_size}     # 1 to 2.5 m from the block
  height_m: {uniform: [0.6, 1.2], times: robot_size}     # lower than training's at times
  aim: {at: base, radius_m: {constant: 0.3, times: robot_size}, height_m: {uniform: [0.05, 0.35], times: robot_size}}
  roll_deg: {uniform: [-6, 6]}
  focal_length_mm: {uniform: [48, 53]}
  lens:
    principal_point_px: {uniform: [-20, 20]}
    k1: {uniform: [-0.2, 0.1]}
    p1: {uniform: [-0.002, 0.002]}
    p2: {uniform: [-0.002, 0.002]}
  effects:
    exposure_ev: {uniform: [-0.6, 0.4]}
    white_balance_k: {uniform: [4200, 6200]}
    vignetting: {uniform: [0.1, 0.35]}
    blur_px: {uniform: [0.7, 1.8]}
    noise: {uniform: [0.008, 0.025]}
  keep:   # nothing is drawn again for being hidden
    in_frame: [block, base, tip]

textures: {families: indoor, count: 16, seed: 2018}

materials:
  default: {tile_m: {uniform: [0.5, 1], times: robot_size}, hue_deg: {uniform: [25, 50]}, saturation: {uniform: [0, 0.15]}, specular: 0.1}
  robot: {keep: 1, specular: 0.4, roughness: 0.35}
  block: {tile_m: {constant: 0.25, times: robot_size}, contrast: {uniform: [0.2, 0.6]}, saturation: {uniform: [0, 0.45]}, value: {uniform: [0.45, 0.95]}}
  table: {contrast: {uniform: [0.3, 0.7]}, value: {uniform: [0.45, 0.85]}, specular: {uniform: [0.05, 0.25]}}
  floor: {contrast: 0.4, hue_deg: {uniform: [0, 360]}, value: {uniform: [0.15, 0.5]}}
  walls: {contrast: 0.3, value: {uniform: [0.6, 0.9]}}
  cable: {keep: 1}

lights:   # ceiling tubes and a window
  tubes:
    elevation_deg: {uniform: [50, 88]}
    temperature_k: {uniform: [3800, 5000]}
    strength: {uniform: [0.3, 0.6]}
    softness_deg: {uniform: [9, 25]}
  window:
    elevation_deg: {uniform: [10, 30]}
    temperature_k: {uniform: [6000, 8000]}
    strength: {uniform: [0.1, 0.45]}
    softness_deg: 40

ambient:
  strength: {uniform: [0.25, 0.45]}
  temperature_k: {uniform: [4500, 6000]}
