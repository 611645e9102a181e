"""Running under launchd, and checking that a machine can."""
