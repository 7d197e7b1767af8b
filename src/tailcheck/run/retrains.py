"""Score the runs that `regression.retrains` names."""

import glob
from dataclasses import replace

from tailcheck.count.classify import confusion_of
from tailcheck.count.inputs import Wanted
from tailcheck.count.pipeline import gather
from tailcheck.gate.retrains import BASELINE_RETRAINS, Retrains
from tailcheck.rows.baseline import read_result
from tailcheck.rows.opening import Opener
from tailcheck.schemas.config import Split
from tailcheck.schemas.errors import InputError
from tailcheck.schemas.result import Result
from tailcheck.scoring.scorecard import Scorecard
from tailcheck.sources.files import find_files, shown


def read_retrains(opener: Opener) -> Retrains:
    """Each is a result, or a table that is read as the predictions are."""
    places = [place for pattern in opener.config.regression_rules.retrains or () for place in _places(pattern)]
    # A file that is named twice must be seen to be the same.
    return Retrains(
        {
            shown(place) + " again" * places[:at].count(place): _scored(place, opener)
            for at, place in enumerate(places)
        }
    )


def _places(pattern: str) -> list[str]:
    return [file.path for file in find_files(pattern)] if glob.has_magic(pattern) else [pattern]


def _scored(place: str, opener: Opener) -> Result:
    config = opener.config.model_copy(
        update={
            "data": opener.config.data.model_copy(update={"train": None}),
            "split": Split(train=opener.config.split.train, test=opener.config.split.test),
        }
    )
    try:
        if recorded := read_result(place, opener):
            return recorded.result
        evidence = gather(Wanted(place), replace(opener, config=config))[0]
    except InputError as error:
        raise InputError(BASELINE_RETRAINS.id, f"A retrain: {error.message}", error.remedy) from None
    card = Scorecard(evidence.test, evidence.vocabulary, evidence.vocabulary.mask(set()))
    confusion = confusion_of(evidence.test, evidence.vocabulary.classes)
    return Result.model_construct(
        scores=card.scores if card.has_weight else None, classes=card.classes, confusion=confusion
    )
