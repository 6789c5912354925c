# yaml-language-server: $schema=schema.json
# Your parts on a table, among clutter, seen from all around. Give them with --objects.
# `times: object_size` makes a length follow the objects of each scene. It is 1 if they are 100 mm across.

description: Your --objects on a table among clutter, without a robot
n: 6000
scene: workbench

image: {width: 640, height: 480, quality: {uniform: [70, 95]}}

labels:
  target: none
  extras: [boxes]
  passes: [mask]

objects:
  parts:
    shape: ../assets/parts   # a file, a folder or a list of them (--objects)
    class_per_file: true     # each file is a class, named by its stem
    count: {uniform: [5.5, 10.5]}
    different: {uniform: [4.5, 12.5]}   # classes in one scene, as far as there are that many
    upright_share: 0.5   # stands as it was modelled; otherwise it lies as a drop would leave it
    place: {radius_m: {constant: 0.16, times: object_size}, footprint: hull}

distractors:
  clutter:
    shape: [box, box, cylinder, cone, sphere]   # a folder of meshes works here too
    count: {uniform: [6, 14]}
    size_mm: {x: {uniform: [12, 70]}, y: {uniform: [12, 40]}, z: {log_uniform: [10, 90]}}
    scale: {constant: 1, times: object_size}
    place: {radius_m: {constant: 0.3, times: object_size}, footprint: hull}
  paper:
    shape: paper
    count: {uniform: [2, 8]}
    size_mm: {x: {uniform: [50, 160]}, y: {uniform: [40, 110]}, z: 0.5}
    scale: {constant: 1, times: object_size}
    place: {radius_m: {constant: 0.24, times: object_size}, lift_mm: {uniform: [0, 0.4], times: object_size}}

camera:
  shell:
    elevation_deg: {uniform: [15, 85]}
    fill: {log_uniform: [0.7, 1.5]}   # how much of the image's height the objects span together; or give a distance_m
  aim: {at: objects, radius_m: {constant: 0.05, times: object_size}}
  roll_deg: {uniform: [-30, 30]}
  focal_length_mm: {uniform: [26, 34]}
  effects:
    exposure_ev: {uniform: [-0.7, 0.4]}
    white_balance_k: {uniform: [5500, 7500]}
    vignetting: {uniform: [0, 0.3]}
    blur_px: {uniform: [0.3, 1.0]}
    noise: {log_uniform: [0.002, 0.02]}

backgrounds: {painted: 256, share: 0.8}

textures: {plain_scenes: 0.1}

materials:
  default:
    tile_m: {log_uniform: [0.05, 0.4], times: object_size}
    contrast: {choice: [1, 0.6, 0.15], weights: [5, 2, 3]}
    tint: {uniform: [0, 0.35]}
    specular: {uniform: [0, 0.6]}
    roughness: {uniform: [0.2, 0.7]}
  parts: {keep: 0.85, jitter: 0.15, tint: {uniform: [0, 0.15]}, each_link: 1}
  clutter: {each_link: 1}
  paper: {each_link: 1}
  table: {tile_m: {log_uniform: [0.15, 0.8], times: object_size}}
  floor: {tile_m: {log_uniform: [0.5, 3]}}
  walls: {tile_m: {log_uniform: [1, 5]}}

lights:
  key:
    elevation_deg: {uniform: [30, 85]}
    temperature_k: {uniform: [4000, 8000]}
    strength: {uniform: [0.3, 0.9]}
    softness_deg: {log_uniform: [3, 25]}
  fill:
    elevation_deg: {uniform: [10, 70]}
    temperature_k: {uniform: [3500, 8000]}
    strength: {uniform: [0, 0.4]}
    softness_deg: 30

ambient:
  strength: {uniform: [0.25, 0.6]}
  temperature_k: {uniform: [5000, 8000]}
