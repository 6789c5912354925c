# The cell of the photographs in github.com/matwilso/domrand, from its author's description. Give its URDF with --robot.
extends: fixed

scene:
  tool: {model: none}
  cell:
    bench: {size_mm: [760, 1220, 40], x_mm: -880, z_mm: 250}

robot:   # It stands upright. The photographs' frame has its root turned by 90 degrees, and this turns its first joint.
  joints_deg: {lbr4_j0: 90, lbr4_j1: 0, lbr4_j2: 0, lbr4_j3: 0, lbr4_j4: 0, lbr4_j5: 0, lbr4_j6: 0}

objects:
  block: {size_mm: {uniform: [65, 95]}}

camera:
  calibrated:
    - K: [[289.7, 0, 159.5], [0, 289.7, 119.5], [0, 0, 1]]   # at half the photographs' size
      link_from_camera: [[0, -0.60364, 0.79726, -1.75], [-1, 0, 0, 0], [0, -0.79726, -0.60364, 1.02], [0, 0, 0, 1]]

materials:   # The box is white.
  block: {saturation: {uniform: [0, 0.2]}, value: {uniform: [0.7, 1]}}
