# yaml-language-server: $schema=../../../configs/schema.json
extends: objects
description: Like objects, without clutter, and with the parts too far apart to hide one another often

distractors: null
objects:
  parts:
    place: {radius_m: {constant: 0.25, times: object_size}}
camera:
  shell:
    fill: {log_uniform: [1, 1.9]}   # The parts keep about their size in the image.
