# yaml-language-server: $schema=../../../configs/schema.json
extends: objects
description: Like objects, with each part always in the colours of its file, and always as glossy

materials:
  parts:
    keep: 1
    jitter: 0
    specular: 0.3
    roughness: 0.4
    finish: plastic   # This and the rest are for a file without colours.
    saturation: 0
    value: 0.6
