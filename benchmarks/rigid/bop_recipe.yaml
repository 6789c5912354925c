# yaml-language-server: $schema=../../configs/schema.json
# Scenes like those of BlenderProc's example bop_object_physics_positioning, for `--engine cycles`.
# Its lengths are fixed, and suit objects of 100 to 300 mm.
#
# It differs from that example where our keys or files do:
# - The room has generated textures in place of ambientCG's, and the distractors are our own meshes.
# - A light's colour is a temperature. The lights are weaker, since no film curve compresses the highlights.
# - It traces 4 paths a pixel and denoises, and not 50, since the study compares sources by their CPU time.

description: Your --objects dropped into a small room, as in BlenderProc's recipe for BOP
n: 100

scene:
  room: {size_m: 4, height_m: 4}

image: {width: 640, height: 480, quality: 95}

labels:
  target: none
  extras: [boxes]
  passes: [mask]

objects:
  parts:
    shape: ../../assets/parts
    class_per_file: true
    count: 10
    different: 10
    place: {drop: true, radius_m: 0.28}

distractors:
  machined:   # It stands for the grey parts of T-LESS.
    shape: ../../assets/clutter/tools
    count: 3
    scale: 0.7
    place: {drop: true, radius_m: 0.28}
  household:   # It stands for the coloured objects of other datasets.
    shape: ../../assets/clutter/household
    count: 3
    place: {drop: true, radius_m: 0.28}

physics: {friction: 2}

camera:
  views: 10
  shell:
    elevation_deg: {uniform: [5, 89]}
    distance_m: {uniform: [0.61, 1.24]}
  aim: {at: objects, radius_m: 0.1}
  roll_deg: {uniform: [-45, 45]}
  focal_length_mm: 32

textures: {count: 96}

materials:
  default:
    tile_m: {log_uniform: [0.5, 4]}
    specular: {uniform: [0, 1]}
    roughness: {uniform: [0.1, 1]}
  parts: {keep: 1, each_link: 1, contrast: 0, saturation: 0, value: {uniform: [0.1, 0.9]}}
  machined: {each_link: 1, contrast: 0, saturation: 0, value: {uniform: [0.1, 0.9]}}
  household:
    families: packaging
    each_link: 1
    tile_m: {log_uniform: [0.08, 0.2]}
    contrast: {choice: [1, 0]}
    saturation: {uniform: [0, 0.9]}

cycles: {samples: 4}

lights:
  point:
    kind: point
    distance_m: {uniform: [1, 1.5]}
    elevation_deg: {uniform: [5, 89]}
    temperature_k: {log_uniform: [4000, 11000]}
    strength: {uniform: [0.6, 1.3]}
    softness_deg: 20
  ceiling:
    elevation_deg: 90
    temperature_k: {log_uniform: [4000, 11000]}
    strength: {uniform: [0.2, 0.4]}
    softness_deg: 35

ambient: {strength: 0.2}   # It stands for what the walls throw back.
