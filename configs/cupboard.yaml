# yaml-language-server: $schema=schema.json
extends: [jointed, challenge]
description: "A cupboard: two parts, with a drawer"
scene: {robot: {model: cupboard}}
