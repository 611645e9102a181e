"""Tables and plots, and the self-contained HTML pages made of them."""
