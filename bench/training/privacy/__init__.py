"""Trains the detector of personal text."""
