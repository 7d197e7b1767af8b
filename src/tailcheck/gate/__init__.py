"""From counts to a verdict: the checks, the floors, the regression rules and the policy on failures."""
