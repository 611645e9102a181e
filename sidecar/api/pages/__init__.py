"""Tables and plots, for the terminal and for self-contained HTML pages."""
