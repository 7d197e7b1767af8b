"""The only stage that reads rows again after counting: to show some, or to keep them."""
