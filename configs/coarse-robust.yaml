# yaml-language-server: $schema=schema.json
# `synthgen presets coarse` and `synthgen presets robust` print the two files that this one joins.
extends: [coarse, robust]
description: Like coarse, with a table, clutter, several lights and camera effects
