"""Scores the poses of rigid models, as the BOP toolkit does."""
