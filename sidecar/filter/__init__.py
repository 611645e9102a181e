"""Cutting an agent's tokens: needless fields of tool results, and needless skills."""
