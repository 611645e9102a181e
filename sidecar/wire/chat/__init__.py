"""The three chat protocols, and what coding agents add to them."""
