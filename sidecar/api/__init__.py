"""HTTP: routes, wire formats and access."""
