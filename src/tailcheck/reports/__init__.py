"""Every output renders one Result, and computes no score."""
