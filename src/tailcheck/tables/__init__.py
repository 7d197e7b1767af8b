"""Read tables from wherever they are, and count them."""
