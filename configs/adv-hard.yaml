# yaml-language-server: $schema=schema.json
# A benchmark, never for training. Published figures depend on every value here.
extends: [lab, worn]
description: "Benchmark: like lab-hard, on a table that is covered with paper of the block's size and colour"

distractors:
  paper:   # flat pieces, the size of the block's faces and of its outline
    shape: paper
    count: {uniform: [70, 100]}
    size_mm: {x: {uniform: [60, 130]}, y: {uniform: [40, 90]}, z: {log_uniform: [0.5, 4]}}
    place: {radius_m: 0.7, lift_mm: {uniform: [0, 1.5]}}
  folded:   # pieces that stand up from the table, with a lit and a shaded side
    shape: paper
    count: {uniform: [25, 40]}
    size_mm: {x: {uniform: [60, 110]}, y: {uniform: [40, 70]}, z: {uniform: [10, 30]}}
    place: {radius_m: 0.65}

materials:
  block: &white {contrast: 0.05, saturation: {uniform: [0, 0.08]}, value: {uniform: [0.82, 0.95]}}
  paper: {<<: *white, each_link: 1}
  folded: {<<: *white, each_link: 1}
