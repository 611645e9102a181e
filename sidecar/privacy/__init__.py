"""Finding private text, and keeping it on this machine."""
