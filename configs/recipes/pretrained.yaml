description: The paper's network, from ImageNet weights that timm downloads, with soft targets

network:
  design: classifier
  classifier: {backbone: resnet18.a1_in1k, pretrained: true}

bins: {softness: 1.5}
batch_size: 32
optimizer: {kind: muon, rate: 0.002, weight_decay: 0.05, warmup: 0.03, decay: 0.7}
augmentation: {color: 0.25, noise: 0.02}
minutes: 30
