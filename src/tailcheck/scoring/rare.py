"""Which classes are rare."""

import numpy as np

from tailcheck.count.counts import Counts
from tailcheck.count.vocabulary import Vocabulary
from tailcheck.metrics.cells import Mask
from tailcheck.schemas.config import Rare


def eligible_classes(vocabulary: Vocabulary) -> Mask:
    """Known, and not excluded."""
    return vocabulary.mask(vocabulary.known - vocabulary.retired)


def rare_classes(counts: Counts, vocabulary: Vocabulary, settings: Rare) -> Mask:
    """`counts` is of the training rows where there are any, because test sets are often balanced on purpose."""
    eligible = eligible_classes(vocabulary)
    if settings.classes is not None:
        return eligible & vocabulary.mask({vocabulary.name_of(name) for name in settings.classes})
    rows = counts.support(len(eligible)) * eligible
    if settings.below_share is not None:
        return eligible & (rows < settings.below_share * counts.rows_among(eligible) * (1 - 1e-12))
    return np.asarray(eligible & (2 * np.count_nonzero(rows) * rows < rows.sum()))
