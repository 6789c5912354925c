"""From scenes to pixels. The only package that imports Blender."""
