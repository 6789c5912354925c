# yaml-language-server: $schema=../schema.json
# What the challenge's four objects share. Published figures depend on every value here and in `jointed`.

scene:
  room: {size_m: {uniform: [7, 12], times: robot_size}, height_m: {uniform: [5, 6], times: robot_size}}

camera:
  keep: {visible: [links], min_visible: 0.2}   # some of every part shows
  depth_sensor: {near_m: 0.2, far_m: 10}
