# yaml-language-server: $schema=schema.json
# The pose of every part of a jointed object, from one RGB-D image. Render it with your --robot.

description: Any jointed object on a cluttered table, in RGB-D
n: 10_000
scene: tabletop

image: {width: 640, height: 480, quality: {uniform: [70, 95]}}

labels:
  target: parts
  passes: [mask, depth, sensor_depth, coords]

robot:
  pose: random   # every joint uniform within its limits; joints_deg and joints_mm narrow them
  base: {x_m: {uniform: [-0.4, 0.4], times: robot_size}, y_m: {uniform: [-0.4, 0.4], times: robot_size}, heading_deg: {uniform: [0, 360]}}

distractors:
  clutter:   # around the object, and often in front of it
    shape: [box, box, box, cylinder, cylinder, sphere, cone]
    count: {uniform: [8, 18]}
    size_mm: {x: {uniform: [80, 420]}, y: {uniform: [40, 260]}, z: {log_uniform: [60, 600]}}
    scale: {constant: 1, times: robot_size}
    place: {radius_m: {constant: 1.0, times: robot_size}}
  paper:
    shape: paper
    count: {choice: [0, 2, 4]}
    size_mm: {x: {uniform: [150, 400]}, y: {uniform: [100, 300]}, z: {uniform: [0.5, 4]}}
    scale: {constant: 1, times: robot_size}
    place: {radius_m: {constant: 0.9, times: robot_size}}

camera:
  radius_m: {uniform: [1.0, 2.2], times: robot_size}
  height_m: {uniform: [0.5, 1.7], times: robot_size}
  aim: {at: robot, radius_m: {constant: 0.4, times: robot_size}, height_m: {uniform: [-0.1, 0.1], times: robot_size}}
  roll_deg: {uniform: [-15, 15]}
  focal_length_mm: 27   # 540 px, as the challenge's Kinect has
  keep: {in_frame: [robot], central_share: 0.7, visible: [robot], min_visible: 0.4}
  effects:
    exposure_ev: {uniform: [-0.6, 0.4]}
    white_balance_k: {uniform: [5000, 8000]}
    noise: {log_uniform: [0.002, 0.02]}
  depth_sensor:   # for the sensor_depth pass; depth stays true
    noise_mm: {uniform: [0.5, 2.5]}   # at 1 m, and growing with the square of the distance
    step_mm: {uniform: [1, 3.5]}      # likewise
    edge_holes: {uniform: [0.1, 0.7]}
    grazing_deg: {uniform: [75, 86]}
    near_m: {constant: 0.2, times: robot_size}   # the cameras stand nearer to a small object
    far_m: 30                                    # and further from a large one

textures: {plain_scenes: 0.25, low_contrast_scenes: 0.05}

materials:
  default:
    tile_m: {log_uniform: [0.2, 1.5], times: robot_size}
    contrast: {choice: [1, 0.6, 0.15], weights: [4, 3, 3]}
    tint: {uniform: [0, 0.35]}
    brightness: {uniform: [0.9, 1.25]}
    specular: {uniform: [0, 0.6]}
    roughness: {uniform: [0.2, 0.7]}
  robot: {each_link: 0.4, keep: 0.1, jitter: 0.1}
  clutter: {each_link: 0.9}
  paper: {contrast: 0.2, saturation: {uniform: [0, 0.2]}, value: {uniform: [0.7, 1]}}
  walls: {tile_m: {log_uniform: [1, 5]}}

lights:
  key:
    elevation_deg: {uniform: [25, 85]}
    temperature_k: {uniform: [4000, 8500]}
    strength: {uniform: [0.3, 1.0]}
    softness_deg: {log_uniform: [1, 20]}

ambient:
  strength: {uniform: [0.25, 0.65]}
  temperature_k: {uniform: [5000, 9000]}
