# yaml-language-server: $schema=schema.json
# Copies of your parts, poured into a bin and seen from above. Give them with --objects.
# `times: object_size` makes a length follow the objects of each scene. It is 1 if they are 100 mm across.

description: Copies of your --objects piled in a bin, without a robot
n: 1200   # piles, each seen five times

scene:
  room: {size_m: 20, height_m: 10}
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
    elevation_deg: {uniform: [55, 90]}
    fill: {log_uniform: [1.15, 1.7]}   # how much of the image's height the bin spans; or give a distance_m
  aim: {at: bin, radius_m: {constant: 0.02, times: object_size}}
  roll_deg: {uniform: [-30, 30]}
  focal_length_mm: {uniform: [28, 50]}
  effects:
    exposure_ev: {uniform: [-0.4, 0.6]}
    white_balance_k: {uniform: [5500, 7500]}
    vignetting: {uniform: [0, 0.3]}
    blur_px: {uniform: [0.3, 1.0]}
    noise: {log_uniform: [0.002, 0.02]}

textures: {count: 30}

materials:
  default:
    tile_m: {log_uniform: [0.15, 0.5], times: object_size}
    tint: {uniform: [0, 0.1]}
    specular: {uniform: [0.1, 0.5]}
    roughness: {uniform: [0.3, 0.7]}
  parts:   # a file that has colours keeps them; any other gets one of these finishes
    finish: [steel, steel, steel, aluminium, aluminium, black_steel, brass, plastic, plastic, plastic]
    keep: 0.85
    jitter: 0.15
    each_link: 0.05   # otherwise the copies of a file are of one batch
    saturation: {uniform: [0, 0.9]}
    value: {uniform: [0.15, 0.95]}
  bin: {families: worn, brightness: {uniform: [0.8, 1.1]}}
  floor: {families: worktops, tile_m: {log_uniform: [0.3, 0.8], times: object_size}}
  walls: {tile_m: {log_uniform: [1, 5]}}

raster: {contact_shading: 1}
cycles: {samples: 8}

lights:
  key:
    kind: area
    distance_m: {uniform: [0.5, 1.5], times: object_size, at_least: 0.4}
    elevation_deg: {uniform: [50, 88]}
    temperature_k: {uniform: [4000, 8000]}
    strength: {uniform: [0.45, 1.05]}
    softness_deg: {log_uniform: [3, 25]}
  fill:
    elevation_deg: {uniform: [30, 80]}
    temperature_k: {uniform: [3500, 8000]}
    strength: {uniform: [0, 0.4]}
    softness_deg: 30

ambient:
  strength: {uniform: [0.35, 0.8]}
  temperature_k: {uniform: [5000, 8000]}
