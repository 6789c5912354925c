# yaml-language-server: $schema=schema.json
extends: jointed
description: "A cupboard: two parts, with a drawer"
scene: {robot: {model: cupboard}}

camera:
  keep: {visible: [links], min_visible: 0.2}   # some of every part shows
