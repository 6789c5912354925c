"""From networks' outputs to poses. It needs neither torch nor Blender."""
