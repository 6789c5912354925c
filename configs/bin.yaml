# yaml-language-server: $schema=schema.json
# Copies of your parts, poured into a bin and seen from above. Give them with --objects.
# `times: object_size` makes a length follow the objects of each scene. It is 1 if they are 100 mm across.

description: Copies of your --objects piled in a bin, without a robot
n: 1200   # piles, each seen five times

scene:
  room: {size_m: 20, height_m: 10}
  table:
    length_m: {uniform: [0.9, 1.4], times: object_size}
    width_m: {uniform: [0.8, 1.0], times: object_size}
    height_m: 0.75
    heading_deg: {uniform: [0, 360]}
  bin:   # it follows the parts, unless you give length_mm, width_mm and height_mm
    heading_deg: {uniform: [0, 360]}

image: {width: 640, height: 480, quality: {uniform: [70, 95]}}

labels:
  target: none
  extras: [boxes]
  passes: [mask]

objects:
  parts:
    shape: ../assets/parts   # a file, a folder or a list of them (--objects)
    class_per_file: true
    count: {normal: {mean: 20, std: 8, min: 4, max: 36}}
    different: {choice: [1, 2, 3, 5], weights: [3, 2, 2, 3]}   # classes in one bin, as far as there are that many
    place: {into: bin}

camera:
  views: 5
  shell:
    elevation_deg: {uniform: [50, 90]}
    fill: {log_uniform: [1.0, 1.7]}   # how much of the image's height the bin spans; or give a distance_m
  aim: {at: bin, radius_m: {constant: 0.02, times: object_size}}
  roll_deg: {uniform: [-30, 30]}
  focal_length_mm: {uniform: [28, 50]}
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
  parts: {keep: 0.85, jitter: 0.15, tint: {uniform: [0, 0.15]}}
  bin: {contrast: {choice: [0.05, 0.15, 0.5], weights: [5, 3, 1]}}
  table: {tile_m: {log_uniform: [0.15, 0.8], times: object_size}}
  floor: {tile_m: {log_uniform: [0.5, 3]}}
  walls: {tile_m: {log_uniform: [1, 5]}}

lights:
  key:
    elevation_deg: {uniform: [50, 88]}
    temperature_k: {uniform: [4000, 8000]}
    strength: {uniform: [0.3, 0.9]}
    softness_deg: {log_uniform: [3, 25]}
  fill:
    elevation_deg: {uniform: [30, 80]}
    temperature_k: {uniform: [3500, 8000]}
    strength: {uniform: [0, 0.4]}
    softness_deg: 30

ambient:
  strength: {uniform: [0.25, 0.6]}
  temperature_k: {uniform: [5000, 8000]}
