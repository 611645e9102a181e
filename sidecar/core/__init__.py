"""What every layer shares: errors, limits, settings, the config and the two interfaces."""
