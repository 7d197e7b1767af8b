"""One-sided exact tests, and Tarone's correction for running many of them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tailcheck.metrics.cells import Floats, Mask


@dataclass(frozen=True)
class ExactTests:
    """For each test: its p-value, the least that its counts allow, and whether they point to a fall."""

    p: Floats
    least_p: Floats
    fell: Mask


def at_least(count: Floats, trials: Floats, chance: Floats | float) -> Floats:
    """P(X >= count) under Binomial(trials, chance)."""
    from scipy.special import betainc  # SciPy is slow to import, and a bare score does not need it.

    return np.where(count > 0, betainc(np.where(count > 0, count, 1), trials - count + 1, chance), 1.0)


def sign_test(lost: Floats, gained: Floats) -> ExactTests:
    """McNemar's exact test: were more rows lost than gained?"""
    return ExactTests(at_least(lost, lost + gained, 0.5), 0.5 ** (lost + gained), lost > gained + 1e-9)


def _log_choose(total: Floats, chosen: Floats) -> Floats:
    from scipy.special import gammaln

    return np.asarray(gammaln(total + 1) - gammaln(chosen + 1) - gammaln(total - chosen + 1))


def chance_of_hits(hits_after: Floats, hits: Floats, rows_before: Floats, rows_after: Floats) -> Floats:
    """The hypergeometric chance that `hits_after` of all `hits` fall in the second table."""
    ways = _log_choose(rows_after, hits_after) + _log_choose(rows_before, hits - hits_after)
    return np.exp(ways - _log_choose(rows_before + rows_after, hits))


def fisher_test(hits_before: Floats, rows_before: Floats, hits_after: Floats, rows_after: Floats) -> ExactTests:
    """Fisher's exact test: is the second share of hits the lower? Where it is not, p is given as 1."""
    hits = hits_before + hits_after
    fewest = np.maximum(0, hits - rows_before)
    fell = hits_after * rows_before < hits_before * rows_after
    p = np.ones(len(hits))
    # Terms further than this into the tail are below the precision of the sum.
    reach = np.ceil(6 * np.sqrt(np.minimum(rows_before, rows_after))) + 20
    for test in np.flatnonzero(fell):
        tail = np.arange(max(fewest[test], hits_after[test] - reach[test]), hits_after[test] + 1)
        p[test] = min(1.0, chance_of_hits(tail, hits[test], rows_before[test], rows_after[test]).sum())
    return ExactTests(p, chance_of_hits(fewest, hits, rows_before, rows_after), fell)


def tarone_count(least_p: Floats, level: float) -> int:
    """The smallest T for which at most T tests could reach level / T."""
    counts = np.arange(1, len(least_p) + 2)
    able = np.searchsorted(np.sort(least_p), level / counts, side="right")
    return int(counts[np.argmax(able <= counts)])


def rejections(family: Sequence[ExactTests], level: float) -> list[Mask]:
    """Which tests reject, with the chance of any false rejection in the family at most `level`."""
    count = tarone_count(np.concatenate([[], *(tests.least_p for tests in family)]), level)
    return [tests.fell & (tests.p <= level / count) for tests in family]
