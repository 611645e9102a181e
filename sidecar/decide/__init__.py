"""A decision from end to end: validated request, checkpoint, rows, probabilities."""
