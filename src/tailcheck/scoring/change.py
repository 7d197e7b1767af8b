"""How a candidate differs from its baseline, over the whole table and in each slice."""

from dataclasses import dataclass
from typing import Literal

from tailcheck.count.evidence import Evidence
from tailcheck.metrics.cells import Mask
from tailcheck.metrics.changes import Drop
from tailcheck.schemas.config import Config
from tailcheck.schemas.result import Comparison
from tailcheck.scoring.contrast import Contrast
from tailcheck.scoring.score_change import ScoreChange
from tailcheck.validate.pairing import Match


@dataclass(frozen=True)
class Change:
    """`comparable` marks the classes that both tables have. `drop` is that of the macro average of `score`."""

    whole: Contrast
    slices: list[Contrast]
    comparable: Mask
    score: Literal["f1", "recall"]
    drop: Drop
    record: Comparison
    # None unless both models have scores.
    scores: ScoreChange | None


def change_of(evidence: Evidence, match: Match, config: Config) -> Change | None:
    """None where no class has rows to compare."""
    baseline, vocabulary, counts = evidence.baseline, evidence.vocabulary, match.shared or evidence.test
    assert baseline
    other = None if match.shared else baseline.counts if config.columns.weight else baseline.counts.unweighted()
    before, after = (own.support(len(vocabulary.classes)) for own in (baseline.counts, evidence.test))
    comparable = (before > 0) & (after > 0) & ~vocabulary.excluded
    whole = Contrast(counts, other, vocabulary, comparable)
    if not whole.scored.any():
        return None
    earlier = {name: own for _, name, own in other.slices if own.totals[0] > 0} if other else {}
    slices = [
        Contrast(own, earlier.get(name), vocabulary, comparable, name)
        for _, name, own in counts.slices
        if own.totals[0] > 0 and (other is None or name in earlier)
    ]
    score: Literal["f1", "recall"] = "recall" if other and config.columns.group else "f1"
    drop = whole.models.drop(score, whole.scored)
    record = Comparison(
        baseline=baseline.name,
        paired=other is None,
        method=match.method,
        rows=counts.row_count,
        score="macro_f1" if score == "f1" else "macro_recall",
        before=drop.before,
        after=drop.after,
        change=drop.after - drop.before,
        standard_error=drop.error,
        relabelled=match.shared.count_of("relabelled") if match.shared else 0,
        classes=sorted(whole.changes.values(), key=lambda change: change.recall_change),
    )
    by_bucket = match.shared or baseline.scores_apart
    scores = ScoreChange(by_bucket, comparable, other is None) if by_bucket and by_bucket.ranks_by_bucket else None
    return Change(whole, slices, comparable, score, drop, record, scores)
