"""Which column has which role, and the join with the labels. This stage hands on a Table."""
