description: Detections of rigid objects, and points of their surfaces, to which 6-DoF poses are then fitted

network:
  design: rigid
  rigid:
    backbone: resnet18.a1_in1k   # timm downloads it once
    pretrained: true
    side: 96                     # of a close-up, in pixels
    width: 64

batch_size: 8   # images, each of which gives five close-ups and one window for the detector
optimizer: {kind: muon, rate: 0.006, momentum: 0.9, weight_decay: 0.05, warmup: 0.02, decay: 0.7}
augmentation: {color: 0.25, noise: 0.03}
minutes: 25
