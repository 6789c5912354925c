# yaml-language-server: $schema=../../../configs/schema.json
extends: objects
description: Like objects, through a perfect camera

image: {quality: 95}
camera:
  effects: {exposure_ev: 0, white_balance_k: 6500, vignetting: 0, blur_px: 0, noise: 0}
