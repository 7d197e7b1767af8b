"""Floors, regression rules, severities and waivers. This stage hands on the checks of a Result."""
