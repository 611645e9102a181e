"""Trains the adapter of `instant`."""
