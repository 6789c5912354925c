"""The method of Loing, Marlet and Aubry: a coarse estimate, the tool in the image, and a fine estimate.

Start with `locator`, which runs the three networks, and `steps`, which crops the photographs and fuses the answers.
Each network is a `model.Model`, built as the paper's `classifier` or as the default `factored` network.
"""
