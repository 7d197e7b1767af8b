"""Labels that would be scored as classes, and are probably something else."""

import re
from collections.abc import Iterator
from difflib import get_close_matches

import polars as pl

from tailcheck.count.evidence import Evidence
from tailcheck.engine.tally import Tally
from tailcheck.schemas.result import Check
from tailcheck.text.wording import clipped, listed, quoted
from tailcheck.validate.rules import LABELS_UNKNOWN

_MISSING = ("NA", "N/A", "#N/A", "<NA>", "nan", "NaN", "NULL", "null", "\\N")


def check_suspects(evidence: Evidence) -> Iterator[Check]:
    vocabulary = evidence.vocabulary
    labels, predicted = (
        vocabulary.used_in("label") - set(vocabulary.declared) - vocabulary.retired,
        vocabulary.used_in("prediction"),
    )
    others = vocabulary.used_in("label") - set(_MISSING)
    is_numbered = bool(others) and all(re.fullmatch(r"-?\d+(\.0+)?", name) for name in others)
    for name in sorted(labels & {*_MISSING, "-100", "-", "-1"}):
        if is_numbered if name in _MISSING else name not in predicted:
            message = f"{quoted(name)} in {evidence.columns['label'].heading} looks like a mark for rows that have no label."
            remedy = f"Leave them out with labels.unlabelled = [{quoted(name)}] or, if it is a class, list it in labels.classes."
            yield LABELS_UNKNOWN.failed(message, remedy, fatal=name != "-1")
    trained = vocabulary.used_in("train")
    for name in sorted(labels - predicted - trained)[:100] if trained else ():
        for meant in get_close_matches(name, trained, n=1, cutoff=0.85):
            if re.sub(r"\d", "", name) != re.sub(r"\d", "", meant) and name.casefold() != meant.casefold():
                message = f"The label {quoted(name)} is in no training row and no prediction, and looks like {quoted(meant)} misspelt."
                remedy = f"Correct it, or set labels.map = {{ {quoted(name)} = {quoted(meant)} }}. If it is a class, list it in labels.classes."
                yield LABELS_UNKNOWN.failed(message, remedy)
    yield from _in_another_order(evidence)


def _in_another_order(evidence: Evidence) -> Iterator[Check]:
    """Most rows of several classes go to one other class each, and those classes' rows go elsewhere too."""
    cells = evidence.test.cells.frame.select("label", "prediction", "n").filter(pl.col("label") >= 0)
    cells = (
        cells.filter(pl.col("label") != pl.col("prediction"), pl.col("prediction") >= 0) if cells.height else cells
    )
    support, classes = evidence.test.support(len(evidence.vocabulary.classes)), evidence.vocabulary.classes
    label, prediction, rows = (
        side.to_numpy() for side in Tally(cells, ("label", "prediction")).by("label", "prediction").frame
    )
    is_usual = (2 * rows > support[label]) & (rows >= 3)
    goes_to = dict(sorted(zip(label[is_usual].tolist(), prediction[is_usual].tolist(), strict=True)))
    if len(set(goes_to.values())) == len(goes_to) > 1 and all(
        to in goes_to or not support[to] for to in goes_to.values()
    ):
        pairs = listed([f"{clipped(classes[a])} as {clipped(classes[b])}" for a, b in goes_to.items()], 4)
        remedy = "If the model numbers its classes in another order, list them in that order in labels.classes, or rename them with columns.prediction.sql."
        yield LABELS_UNKNOWN.warned(f"The classes look swapped: most rows are predicted {pairs}.", remedy)
