"""Labelled cases: reading them, learning from them, and measuring against them."""
