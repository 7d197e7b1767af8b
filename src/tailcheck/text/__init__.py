"""Wording, decoding, and the masking of secrets."""
