"""Readers and writers of other people's dataset formats. `registry.py` lists those that `export` writes."""
