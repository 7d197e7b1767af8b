"""Counts in; scores, intervals and test statistics out. No I/O and no thresholds."""
