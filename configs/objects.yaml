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
    upright_share: 0.7   # stands as it was modelled; otherwise it lies as a drop would leave it
    place:
      # Parts stand close enough to hide one another. The wider discs take what finds no room.
      radius_m: {choice: [0.09, 0.15, 0.27], weights: [7, 3, 1], times: object_size}
      footprint: hull

distractors:
  clutter:
    shape: ../assets/clutter/household   # your own folder of meshes works here too
    count: {uniform: [5, 12]}
    scale: {log_uniform: [0.3, 0.65], times: object_size}
    upright_share: 0.8
    place: {radius_m: {choice: [0.15, 0.22, 0.36], weights: [12, 7, 1], times: object_size}, footprint: hull}
  tools:
    shape: ../assets/clutter/tools
    count: {uniform: [1, 7]}
    scale: {log_uniform: [0.35, 0.8], times: object_size}
    place:
      radius_m: {choice: [0.13, 0.3], weights: [15, 1], times: object_size}
      lift_mm: {choice: [0, 30, 55, 80], times: object_size}   # in the air, they hide parts as hands and fixtures do
      tilt_deg: {uniform: [0, 45]}
      footprint: hull
  paper:
    shape: sheet
    count: {uniform: [0, 11]}
    size_mm: {x: {uniform: [80, 170]}, y: {uniform: [60, 120]}, z: 0.005}
    scale: {constant: 1, times: object_size}
    place: {radius_m: {constant: 0.18, times: object_size}, lift_mm: {uniform: [0, 0.2]}}   # more would bury sheet metal
  cables:
    shape: cable
    count: {uniform: [0, 3]}
    size_mm: {x: {uniform: [200, 320]}, y: {uniform: [70, 130]}, z: 3}
    scale: {constant: 1, times: object_size}
    place: {radius_m: {constant: 0.16, times: object_size}}

camera:
  shell:
    elevation_deg: {normal: {mean: 30, std: 28, min: 12, max: 88}}   # most of a hemisphere's area is low
    fill: {log_uniform: [0.8, 1.55]}   # how much of the image's height the objects span together; or give a distance_m
  aim: {at: objects, radius_m: {constant: 0.05, times: object_size}}
  roll_deg: {normal: {mean: 0, std: 14, min: -30, max: 30}}
  focal_length_mm: {uniform: [26, 34]}
  effects:
    exposure_ev: {uniform: [-0.6, 0.6]}
    white_balance_k: {uniform: [5500, 7500]}
    vignetting: {uniform: [0, 0.3]}
    blur_px: {uniform: [0, 0.8]}
    noise: {log_uniform: [0.002, 0.02]}

backgrounds: {painted: 256, share: 0.8}

textures: {count: 48}

materials:
  default:
    tile_m: {log_uniform: [0.05, 0.4], times: object_size}
    tint: {uniform: [0, 0.1]}
    specular: {uniform: [0.05, 0.75]}
    roughness: {log_uniform: [0.15, 0.6]}
  parts:   # a file that has colours keeps them; any other gets one of these finishes
    finish: [steel, steel, steel, aluminium, aluminium, black_steel, brass, plastic, plastic, plastic]
    keep: 0.2
    jitter: 0.8   # a file's colours are seldom quite those that a camera sees
    tint: {uniform: [0, 0.2]}
    brightness: {uniform: [0.85, 1.25]}
    each_link: 0.7
    saturation: {uniform: [0, 0.9]}
    value: {uniform: [0.12, 0.95]}
  clutter:
    families: packaging
    each_link: 1
    tile_m: {log_uniform: [0.04, 0.1], times: object_size}
    rotation_deg: {choice: [0, 90]}
    contrast: {choice: [1, 0.02]}   # printed, or plain plastic
    saturation: {choice: [0.03, 0.6, 0.8, 0.92], weights: [3, 1, 2, 2]}
    value: {choice: [0.1, 0.3, 0.55, 0.8, 0.95]}
  tools:
    finish: [steel, aluminium, black_steel, plastic, plastic, plastic, rubber]
    each_link: 1
    saturation: {uniform: [0, 0.95]}
  paper:
    families: printed
    each_link: 1
    tile_m: {uniform: [0.07, 0.17], times: object_size}
    rotation_deg: {choice: [0, 90, 180, 270]}
    brightness: {uniform: [0.7, 1]}
    specular: {uniform: [0, 0.3]}
  cables: {keep: 0.8, contrast: 0}
  table:
    families: desks
    tile_m: {log_uniform: [0.25, 0.7], times: object_size}
    specular: {uniform: [0, 0.4]}
    roughness: {uniform: [0.3, 0.7]}
  floor: {tile_m: {log_uniform: [0.5, 3]}, brightness: {uniform: [0.3, 0.9]}}
  walls: {tile_m: {log_uniform: [1, 5]}}

raster: {contact_shading: 1}
cycles: {samples: 6}

lights:
  key:
    kind: area
    distance_m: {log_uniform: [0.5, 1.5], times: object_size}
    elevation_deg: {uniform: [30, 85]}
    temperature_k: {uniform: [4500, 7500]}
    strength: {uniform: [0.45, 1.15]}
    softness_deg: {log_uniform: [4, 30]}
  fill:
    elevation_deg: {uniform: [10, 70]}
    temperature_k: {uniform: [3500, 8000]}
    strength: {uniform: [0, 0.3]}
    softness_deg: 30

ambient:
  strength: {uniform: [0.15, 0.6]}
  temperature_k: {uniform: [5000, 8000]}
