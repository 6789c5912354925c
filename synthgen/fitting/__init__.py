"""Geometry that the methods fit with: crops, peaks, PnP, robust fits and edge alignment. It needs no torch."""
