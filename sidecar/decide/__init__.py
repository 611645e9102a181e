"""The answerers, and the choice among them."""
