# yaml-language-server: $schema=schema.json
extends: [jointed, challenge]
description: "A laptop: two parts and a hinge"
scene: {robot: {model: laptop}}
robot: {joints_deg: {hinge: {uniform: [20, 140]}}}   # shut, it looks the same from both ends
