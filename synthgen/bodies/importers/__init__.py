"""A module for each mesh format. Each has a function `load(path, content)`, which returns a `Model`."""
