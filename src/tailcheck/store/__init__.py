"""Runs and promotions, as files that are written once and appear whole."""
