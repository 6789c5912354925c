# yaml-language-server: $schema=../../../configs/schema.json
extends: objects
description: Like objects, always under the same white lamp overhead

lights:
  key:
    distance_m: {constant: 1, times: object_size}
    elevation_deg: 90
    temperature_k: 6500
    strength: 0.75
    softness_deg: 12
  fill: null
ambient: {strength: 0.45, temperature_k: 6500}
