description: Part labels and object coordinates from RGB-D, to which a jointed object is then fitted

network:
  design: parts
  parts: {side: 128, width: 16, windows: 3}

batch_size: 8   # images, each of which gives `windows` windows
optimizer: {kind: muon, rate: 0.005, momentum: 0.9, weight_decay: 0.05, warmup: 0.02, decay: 0.7}
augmentation: {color: 0.25, noise: 0.02}
minutes: 15
