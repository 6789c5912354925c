description: Keypoints of the robot and of the block, to which cameras and the block are then fitted

network:
  design: dense
  dense:
    backbone: resnet18.a1_in1k   # the robot's network; timm downloads it once
    pretrained: true
    side: 128
    width: 16                    # of the block's network

batch_size: 48
optimizer: {kind: muon, rate: 0.004, momentum: 0.9, weight_decay: 0.05, warmup: 0.02, decay: 0.7}
augmentation: {color: 0.25, noise: 0.02}
minutes: 30
