"""The command line. Each module adds its parser cheaply and imports the rest when run."""
