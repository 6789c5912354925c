"""The label passes: per-pixel labels such as masks and depth. Each is one file, which registry.py names."""
