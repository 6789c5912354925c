# yaml-language-server: $schema=schema.json
extends: [jointed, challenge]
description: "A cabinet: three parts, with a door and a drawer"
scene: {robot: {model: cabinet}}
