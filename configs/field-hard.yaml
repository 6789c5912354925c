# yaml-language-server: $schema=schema.json
# A benchmark, never for training. Published figures depend on every value here.
extends: [field, worn]
description: "Benchmark: like lab-hard, on a table that is covered with dirt, sand and gravel"

objects:
  block:
    place: {tilt_deg: {uniform: [0, 6]}, lift_mm: {uniform: [0, 5]}}

distractors:
  gravel: {count: {uniform: [20, 30]}, size_mm: {z: 14}}
