"""The dense method: the robot is the calibration target, for the cameras and then for the block.

`locator` is the entry point. `camera_search` finds each camera, `bundle` adjusts them all with the joints' offsets, and
`cameras` decides whether to believe them. `box_search` and `corner_fit` find boxes, `box_alignment` refines them on
edges, and `block_location` chooses one. The fits reach the networks through `detector`. `heatmaps`, `network` and
`training_windows` build and train those, and `model` and `card` save and load them.
"""
