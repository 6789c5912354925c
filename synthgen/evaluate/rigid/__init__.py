"""Runs a method for rigid objects on one of our datasets or on a BOP dataset, and scores its answers."""
