"""One thread that loads and runs the models, behind a bounded queue."""
