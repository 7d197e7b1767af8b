"""How far each class's share of the test rows is from what a stratified split gives."""

import numpy as np

from tailcheck.metrics.cells import Floats
from tailcheck.metrics.exact import at_least


def chance_of_share(test: Floats, rows: Floats, share: Floats | float, leeway: float) -> Floats:
    """The chance of so uneven a count when the true share is within a factor of `leeway` of `share`."""
    too_many = at_least(test, rows, np.minimum(1.0, share * leeway))
    too_few = at_least(rows - test, rows, 1 - share / leeway)
    return np.asarray(np.minimum(too_many, too_few))
