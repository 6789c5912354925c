"""The default engine: our own shaders on Blender's gpu module."""
