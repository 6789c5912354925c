"""Splits a job into shards and runs them in worker processes."""
