# yaml-language-server: $schema=../../../configs/schema.json
extends: objects
description: Like objects, on a plain grey table in a plain grey room, among clutter without print

backgrounds: {painted: 0}
distractors: {paper: null}
materials:
  clutter: {contrast: 0}
  table: {contrast: 0, saturation: 0, value: 0.5, tint: 0}
  floor: {contrast: 0, saturation: 0, value: 0.4, tint: 0, brightness: 1}
  walls: {contrast: 0, saturation: 0, value: 0.6, tint: 0}
