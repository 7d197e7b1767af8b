"""What a reader of the scores would otherwise wonder about."""

from collections.abc import Iterator

from tailcheck.count.evidence import Evidence
from tailcheck.scoring.scorecard import Scorecard
from tailcheck.text.wording import plural

WIDE_GAP = 0.05
_MARKS = ("?", "NA", "N/A", "#N/A", "nan", "NULL")


def notes_on(card: Scorecard, evidence: Evidence) -> Iterator[str]:
    macro, micro = card.scores.macro.f1, card.scores.micro.f1
    if abs(micro - macro) >= WIDE_GAP:
        side, size = ("under", "small") if macro < micro else ("over", "large")
        yield (
            f"Macro F1 ({macro:.3f}) is well {side} micro F1 ({micro:.3f}) because the {size} classes do worse: "
            f"macro counts each of {plural(card.scored.sum(), 'class')} equally, micro each {'label' if evidence.multi_label else 'row'}."
        )
    tested = [entry for entry in card.classes if entry.support and not entry.excluded]
    for entry in tested:
        if entry.label == "\\N" or (entry.label in _MARKS and not entry.predicted):
            yield f'"{entry.label}" is scored as a class. If it marks rows with no label, list it in labels.unlabelled.'
    # Late labels are often the bad news, such as a fraud that is reported weeks later.
    if tested and (waiting := evidence.left_out.get("awaiting a label")):
        rarest = min(tested, key=lambda entry: entry.support)
        worst = rarest.hits / (rarest.support + waiting)
        yield f"If all {plural(waiting, 'row')} that await a label were misses of {rarest.label}, its recall would be {worst:.3f}."
