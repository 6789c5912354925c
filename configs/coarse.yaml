# yaml-language-server: $schema=schema.json
# Coarse estimation: wide views of the robot in any pose, and a block within its reach.
# Values marked [A] or [B] are from that appendix of Loing, Marlet and Aubry (2018).
#
# Any number may be a constant or one of
#   {uniform: [low, high]}        {normal: {mean: 0, std: 1, min: -2, max: 2}}
#   {log_uniform: [low, high]}    {choice: [1, 2, 5], weights: [3, 1, 1]}
# `times: robot_size` makes a length follow the robot. It is 1 for the IRB120.

description: The block's pose in the base frame, from a wide view
n: 420_000   # scenes [A]; every tenth is for validation
scene: irb120_cell   # the room, the robot and the clamp: a shipped scene, or your own file

image:
  width: 256    # [A]
  height: 256
  format: jpg
  quality: 90

labels:
  target: object_in_base   # the block's x, y and angle in the base frame

robot:
  base:   # anywhere in the room that leaves space for the cameras [A]
    x_m: {uniform: [-5, 5]}
    y_m: {uniform: [-5, 5]}
    heading_deg: {uniform: [0, 360]}
  pose: random   # every joint uniform within its limits, without collisions [A]
  tool_down:   # here it only defines the places that the arm can reach
    reach_m: {constant: 0.505, times: robot_size}   # evenly over what the arm can reach of this disc [B]
    height_mm: {constant: 150, times: robot_size}
    heading_deg: {uniform: [0, 360]}
  joints_deg: {}   # narrower ranges by name, such as joint_1: {uniform: [-90, 90]}

objects:
  block:
    shape: box
    size_mm: {uniform: [25, 100], times: robot_size}   # drawn for each side [A]
    place:   # flat on the floor [A]
      around: base
      radius_m: {constant: 0.505, times: robot_size}   # [B]
      reachable: true   # only where the tool can point down [A]
      heading_deg: {uniform: [0, 360]}

camera:
  radius_m: {uniform: [1.0, 2.8], times: robot_size}   # a sleeve around the robot [A]
  azimuth_deg: {uniform: [0, 360]}
  height_m: {uniform: [0.7, 1.3], times: robot_size}   # [A]
  aim:   # at a point in a cylinder around the base [A]
    at: base
    radius_m: {constant: 0.3, times: robot_size}
    height_m: {uniform: [0, 0.5], times: robot_size}
  roll_deg: {uniform: [-8, 8]}           # [A]
  focal_length_mm: {uniform: [45, 75]}   # [A]
  sensor_mm: 24                          # [A]
  keep:   # the camera is drawn again until it sees these
    in_frame: [block, base]
    central_share: 0.875   # what a 224 px crop keeps of 256 px
    visible: [block]
    min_visible: 0.1

textures:
  count: 96      # generated from the seed below; the paper has 69 [A]
  seed: 0
  folder: null   # your own photographs instead (--textures)
  plain_scenes: 0.12          # every surface nearly plain, as in a real lab
  low_contrast_scenes: 0.05   # ... and of nearly the same colour

materials:   # every surface draws its own texture [A]
  default:
    tile_m: {log_uniform: [0.12, 0.8], times: robot_size}   # the side of one repeat of the texture
    rotation_deg: {uniform: [0, 360]}
    contrast: {choice: [1, 0.6, 0.15], weights: [7, 2, 1]}   # 0 is a plain colour, 1 the texture
    tint: {uniform: [0, 0.35]}           # how far a random hue colours it
    brightness: {uniform: [0.9, 1.25]}
    specular: {uniform: [0, 0.6]}
    roughness: {uniform: [0.2, 0.7]}
  robot:
    each_link: 0.3   # the chance that the links differ from one another
    keep: 0          # the chance that the robot keeps the colours of its files
    jitter: 0        # ... or keeps them, tinted
  floor:
    tile_m: {log_uniform: [0.3, 2.0], times: robot_size}
    specular: {uniform: [0, 0.15]}
  walls:
    tile_m: {log_uniform: [1, 5]}

lights:
  key:
    azimuth_deg: {uniform: [0, 360]}
    elevation_deg: {uniform: [25, 80]}
    temperature_k: {uniform: [4000, 8500]}   # its colour, from warm to cold
    strength: {uniform: [0.55, 1.2]}
    softness_deg: {log_uniform: [0.5, 8]}    # its angular size, which blurs the shadows

ambient:
  strength: {uniform: [0.25, 0.65]}
  temperature_k: {uniform: [5000, 9000]}
