"""Networks and training. The only package that needs torch."""
