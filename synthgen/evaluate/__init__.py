"""Scores of a method on a test set, and reports of them."""
