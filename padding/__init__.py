"""Token rows to batches of a few fixed shapes. NumPy only."""
