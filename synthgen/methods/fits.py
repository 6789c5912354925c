"""The estimators for a jointed object. It imports nothing slow, for `--help`."""

# By the name that --method takes, with the title that reports give it.
FITS = {"chain": "The whole chain", "per-part": "Each part on its own"}
