"""Scores the parts of jointed objects, by the criteria of the Articulated Object Challenge."""
