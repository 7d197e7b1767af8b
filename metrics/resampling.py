"""What fresh test sets of the same size would score."""

import numpy as np

from tailcheck.metrics.cells import Floats, Tallies, ratio
from tailcheck.metrics.scores import class_scores


def redraw(hits: Floats, support: Floats, predicted: Floats, draws: int) -> tuple[Floats, Floats]:
    """Macro F1 and each class's recall in each draw. Seeded, so the same table gives the same draws.

    A class's true recall is drawn too: 5 hits in 5 do not mean that it is never missed.
    """
    random, shape = np.random.default_rng(0), (draws, len(hits))
    chance = random.beta(hits + 0.5, support - hits + 0.5, shape)
    found = random.binomial(support.astype(np.int64), chance).astype(np.float64)
    rows = np.broadcast_to(support, shape)
    tallies = Tallies(found, rows, found + random.poisson(predicted - hits, shape))
    return class_scores("f1", tallies, 0.0).mean(axis=1), ratio(found, rows, 0.0)
