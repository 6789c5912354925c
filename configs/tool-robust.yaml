# yaml-language-server: $schema=schema.json
# `synthgen presets tool` and `synthgen presets robust` print the two files that this one joins.
extends: [tool, robust]
description: Like tool, with a table, clutter, several lights and camera effects
