description: For one camera that is fixed in the cell. It finds the camera's errors from the cell, and then the object

network:
  design: fixed
  fixed:
    backbone: resnet18.a1_in1k   # timm downloads it once
    pretrained: true
    side: 192                    # pixels along the shorter side; the object should span 12 or more

batch_size: 16
optimizer: {kind: muon, rate: 0.002, momentum: 0.9, weight_decay: 0.05, warmup: 0.02, decay: 0.7}
augmentation: {color: 0.25, noise: 0.02}
minutes: 15
