"""Writes a dataset in the BOP format. `writer.export_bop` is the entry point."""
