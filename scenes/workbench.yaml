# A table in a large room, and no robot. The table follows the objects: `object_size` is 1 if they are 100 mm across.

room:
  size_m: 20
  height_m: 10

table:
  length_m: {uniform: [0.75, 1.2], times: object_size, at_least: 0.6}
  width_m: {uniform: [0.7, 0.9], times: object_size, at_least: 0.5}
  height_m: 0.75
  heading_deg: {uniform: [0, 360]}
