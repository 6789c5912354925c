# yaml-language-server: $schema=schema.json
# For the marker baseline, which fits a homography to each camera and so needs cameras that stay put.
extends: lab
description: "Benchmark: like lab, with fixed cameras and an ArUco marker on the block"

# The cameras and the marked block have one size, so the room keeps its own, whatever the robot's.
scene: {room: {size_m: 9, height_m: 3.2}, table: {height_m: 0.75}}

robot: {pose: random}

objects:
  block:
    shape: ../assets/marked_block.glb
    size_mm: null
    upright: true
    place: {radius_m: 0.17, x_mm: 330}   # the part of the table that all three cameras see

camera:
  views: 1
  fan: null
  keep: {in_frame: []}
  calibrated:
    - K: [[2250, 0, 539.5], [0, 2250, 539.5], [0, 0, 1]]
      distortion: [-0.1, 0, 0, 0, 0]
      link_from_camera: [[0.8681, 0.2227, -0.4436, 1.0898], [0.4963, -0.3895, 0.7759, -1.5564], [0.0, -0.8937, -0.4487, 1.0], [0.0, 0.0, 0.0, 1.0]]
    - K: [[2250, 0, 539.5], [0, 2250, 539.5], [0, 0, 1]]
      distortion: [-0.1, 0, 0, 0, 0]
      link_from_camera: [[-0.0968, 0.4832, -0.8701, 1.9924], [0.9953, 0.047, -0.0846, 0.1743], [0.0, -0.8743, -0.4855, 1.1], [0.0, 0.0, 0.0, 1.0]]
    - K: [[2250, 0, 539.5], [0, 2250, 539.5], [0, 0, 1]]
      distortion: [-0.1, 0, 0, 0, 0]
      link_from_camera: [[-0.9122, 0.1737, -0.371, 0.9], [0.4096, 0.3868, -0.8262, 1.5588], [0.0, -0.9057, -0.424, 0.9], [0.0, 0.0, 0.0, 1.0]]

materials:
  block: {keep: 1}
