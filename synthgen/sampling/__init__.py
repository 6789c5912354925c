"""Draws random scenes from a spec, and computes their labels. Nothing here renders.

`build` loads a spec's files into a `World`. `sampler` draws batches of `Scene`s from it, and `labels` describes them.
"""
