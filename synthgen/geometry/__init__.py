"""Rigid transforms and the camera model."""
