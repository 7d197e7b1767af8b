"""Can these tables be trusted? This stage hands on Checks."""
