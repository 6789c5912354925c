description: The most accurate within minutes or hours on a CPU

network:
  design: factored
  factored:
    width: 16           # with a GPU and millions of images, try 32 or 48
    edges: true         # the fine network ends by aligning the tool's and the block's edges with the image
    base_span_mm: 550   # the close-ups must hold what shows the base's and the tool's heading
    tool_span_mm: 200

batch_size: 64
optimizer: {kind: muon, rate: 0.004, momentum: 0.9, weight_decay: 0.05, warmup: 0.02, decay: 0.7}
augmentation: {color: 0.25, noise: 0.02}
minutes: 30
