description: "Loing, Marlet and Aubry's: a ResNet-18 from scratch, for weeks on a CPU or days on a GPU"

network:
  design: classifier
  classifier:
    backbone: resnet18
    heads: separate   # Table 1's other designs are `x` and `grid`

batch_size: 128
optimizer: {kind: sgd, rate: 0.01, momentum: 0.9, weight_decay: 1e-4}
precision: fp32

epochs:   # the paper's "iterations" (Section 4.1), which are epochs in the authors' training scripts
  object_in_base: {full_rate: 250, half_rate: 15}
  tool_in_image: {full_rate: 11}
  object_from_tool: {full_rate: 186, half_rate: 15}
