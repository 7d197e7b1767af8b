"""The shape of the config, the result and the counted tables."""
