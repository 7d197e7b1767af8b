"""From Tables to counts. This stage hands on Evidence."""
