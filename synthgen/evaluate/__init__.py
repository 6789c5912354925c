"""Scores and reports, by the kind of answer. Only this package reads a test set's true poses."""

# What `evaluate --method` calls the ArUco baseline, which is scored like a method but has nothing to train.
MARKER_BASELINE = "marker"
