"""The vendors' shapes of a decision request and its reply."""
