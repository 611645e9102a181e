"""Packs: small trained heads that answer known questions from one encoding of the state."""
