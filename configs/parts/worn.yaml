# yaml-language-server: $schema=../schema.json
# What the hard benchmarks add to the others: a robot and a clamp that differ from their models, and a wider lens error.
# Render them with --engine cycles. Published figures depend on every value here.
n: 50

scene:
  robot: {model: irb120worn, nominal: irb120}   # joint zeros off by up to 0.3 degrees, and links by up to 0.9 mm
  tool: {model: clampworn}

image: {width: 720, height: 720}

camera:
  lens:
    principal_point_px: {uniform: [-25, 25]}
    k1: {uniform: [-0.4, 0.15]}
    k2: {uniform: [-0.1, 0.2]}
    p1: {uniform: [-0.004, 0.004]}
    p2: {uniform: [-0.004, 0.004]}
  effects: {blur_px: {uniform: [0.5, 1.2]}}

cycles: {samples: 2}
