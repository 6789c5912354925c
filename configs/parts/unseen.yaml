# yaml-language-server: $schema=../schema.json
# Makes a benchmark of a jointed object's preset, never for training: `--task laptop --set extends=unseen`.
# Published figures depend on every value here.

n: 100
validation_every: 0
cycles: {samples: 2}

camera:
  depth_sensor: {noise_mm: 1.5, step_mm: 2.85, edge_holes: 0.5, grazing_deg: 80}

textures: {families: indoor, count: 16, seed: 2015, plain_scenes: 0, low_contrast_scenes: 0}

materials:
  robot: {keep: 0, jitter: 0}   # training sees the colours of the object's files
