"""The rigid method: 6-DoF poses of CAD models in one RGB image, with or without depth."""
