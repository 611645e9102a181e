"""Measuring this machine: benchmarks and tuning."""
