"""The depth sensor's model, from `synthgen.passes.sensor_depth`."""

from synthgen.passes.sensor_depth import simulate_depth_sensor as sensed

__all__ = ["sensed"]
