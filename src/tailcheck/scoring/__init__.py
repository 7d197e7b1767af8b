"""A model's scores, and their change from the baseline. This stage hands on Scorecards."""
