# yaml-language-server: $schema=schema.json
# One camera, fixed in the cell and measured with a tape, watches a block on a bench.
# Extend this file with your own bench, block and camera. The network finds the camera's errors from the bench's
# edges, so give the bench's size and place as exactly as you can.
extends: [coarse, robust]
description: A block on a bench, from one fixed camera whose pose is only roughly known
n: 12_000

scene:
  table:   # what the robot stands on
    length_m: {uniform: [0.4, 1.4]}
    width_m: {uniform: [0.4, 1.4]}
    height_m: {uniform: [0.3, 0.8]}
    x_m: {uniform: [-0.1, 0.1]}
    y_m: {uniform: [-0.1, 0.1]}
    heading_deg: {choice: [0, 90]}
  cell:
    bench: {shape: box, size_mm: [600, 900, 30], x_mm: 600, z_mm: 100}   # z is that of its underside

image: {width: 320, height: 240}

robot:
  base: {x_m: {uniform: [-1, 1]}, y_m: {uniform: [-1, 1]}}

objects:
  block:
    size_mm: {uniform: [40, 90]}
    place: {"on": bench, overhang: true, reachable: false, tilt_deg: 0}

distractors:
  clutter:
    count: {choice: [0, 1, 3], weights: [2, 1, 1]}
    size_mm: {x: {uniform: [15, 90]}, y: 20, z: {log_uniform: [15, 200]}}
    place: {"on": bench, anywhere: true, radius_m: 0}
  paper:   # tape, labels and notes
    shape: sheet
    count: {choice: [0, 8, 30]}
    size_mm: {x: {log_uniform: [10, 100]}, y: {log_uniform: [10, 70]}, z: 0.1}
    place: {"on": bench, anywhere: true, radius_m: 0, lift_mm: 0}
  cable:
    count: {choice: [0, 1], weights: [2, 1]}
    size_mm: {x: 300, y: 100, z: 6}
    place: {"on": bench, anywhere: true, radius_m: 0}
  gravel: null

camera:
  calibrated:
    - K: [[300, 0, 159.5], [0, 300, 119.5], [0, 0, 1]]
      link_from_camera: [[0, 0.6, -0.8, 1.5], [1, 0, 0, 0], [0, -0.8, -0.6, 0.85], [0, 0, 0, 1]]
  jitter:   # how wrong those may be
    position_mm: {normal: {mean: 0, std: 45, min: -120, max: 120}}
    rotation_deg: {normal: {mean: 0, std: 2, min: -5, max: 5}}
    focal_percent: {uniform: [-15, 15]}
  effects: {exposure_ev: {normal: {mean: 0.1, std: 0.5, min: -1.2, max: 1.3}}}
  keep: {in_frame: [], visible: [block], min_visible: 0.2}

backgrounds: {share: 0.8}

materials:
  block: {families: packaging, tile_m: {log_uniform: [0.06, 0.3]}, contrast: {choice: [1, 0.4, 0.05]}, brightness: {uniform: [0.9, 1.5]}}
  bench: {families: worktops, tile_m: {log_uniform: [0.3, 1.5]}, specular: {uniform: [0, 0.7]}, brightness: {uniform: [0.8, 1.5]}}
  paper: {saturation: {choice: [0.03, 0.7], weights: [4, 1]}, value: {choice: [0.08, 0.6, 0.95], weights: [1, 1, 3]}, each_link: 0.8}

raster: {contact_shading: 1}

lights:
  key: {kind: area, distance_m: {uniform: [0.8, 2.5]}, elevation_deg: {uniform: [25, 88]}, softness_deg: {log_uniform: [2, 30]}}
