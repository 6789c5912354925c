# yaml-language-server: $schema=schema.json
extends: jointed
description: "A cabinet: three parts, with a door and a drawer"
scene: {robot: {model: cabinet}}

camera:
  keep: {visible: [links], min_visible: 0.2}   # some of every part shows
