# Black things in a white room, so that a pixel's value says how much of it they cover.
image: {format: png}
textures: {count: 1, plain_scenes: 0, low_contrast_scenes: 0}
materials:
  default: {contrast: 0, value: 0, saturation: 0, tint: 0, specular: 0, brightness: 1}
  floor: {value: 1, specular: 0}
  walls: {value: 1}
ambient: {strength: 50}
