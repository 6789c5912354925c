"""Scores estimates of a block on the support, by the measures of Loing, Marlet and Aubry."""
