"""Keys that are each valid but make no sense together. None is ignored silently."""

from collections.abc import Iterator

from tailcheck.schemas.config import Config, Location, Query, duration


def is_dated(location: Location | None) -> bool:
    return "{date}" in (location.url + location.query if isinstance(location, Query) else location or "")


def is_by_day(config: Config) -> bool:
    """Whether a run's date chooses its predictions."""
    return bool(config.columns.time) or is_dated(config.data.predictions)


def conflicts(config: Config) -> Iterator[str]:
    yield from _data_conflicts(config)
    yield from _column_conflicts(config)
    yield from _class_conflicts(config)
    if "max_abstain" in config.floor_keys() and not config.labels.abstain:
        yield "gate.max_abstain needs labels.abstain = true: without it nothing counts as an abstention."
    if config.rare.classes is not None and config.rare.below_share is not None:
        yield "rare.classes and rare.below_share both say which classes are rare. Keep one."
    if config.split.value_of("train") == config.split.value_of("test"):
        yield "split.train and split.test are the same value."
    if config.split.shares is not None and config.data.train:
        yield "split.shares stands in for training rows, and data.train is set too. Keep one."


def _class_conflicts(config: Config) -> Iterator[str]:
    for name, key in config.named_classes().items():
        if name in config.labels.exclude and key != "gate.classes":
            yield f'{key} names "{name}", and labels.exclude keeps it out of those rules. Remove it from one.'


def _data_conflicts(config: Config) -> Iterator[str]:
    data = config.data
    for key in ("min_labelled", "extra_labels"):
        if getattr(data, key) is not None and not data.truth:
            yield f"data.{key} is for labels kept apart. Set data.truth too."
    if data.lag and not (is_by_day(config) or any(map(is_dated, (data.truth, data.train)))):
        yield "data.lag moves {date}, and no source holds {date}. Or set columns.time."
    for key, value in (("data.window", data.window), ("[monitor]", config.monitor)):
        if value and not is_by_day(config):
            yield f"{key} needs rows by day: data.predictions does not hold {{date}}, and columns.time is not set."
    if config.monitor and duration(config.monitor.reference).days < 2:
        yield "monitor.reference must be at least two days."
    if data.window and not duration(data.window):
        yield "data.window must be at least one day."


def _column_conflicts(config: Config) -> Iterator[str]:
    columns = config.columns
    if columns.probabilities and columns.score:
        yield "columns.probabilities and columns.score are both set. Keep one."
    if str(columns.probabilities).count("{class}") > 1:
        yield 'columns.probabilities may hold {class} only once, as in "proba_{class}".'
    if columns.threshold is not None and not columns.probabilities:
        yield "columns.threshold is for the multi-label scores of columns.probabilities. One score has columns.score.threshold."
    if columns.stated_threshold is not None and columns.prediction:
        yield "A threshold and columns.prediction both say what was predicted. Keep one."
    if columns.count and config.data.truth:
        yield "columns.count cannot be combined with data.truth: counted rows have nothing to join on."
    if (rules := config.regression_rules).must_detect is not None and rules.must_detect <= rules.recall_drop:
        yield "regression.must_detect must be more than regression.recall_drop, which is tolerated."
    if columns.count and config.split.keys:
        yield "columns.count cannot be combined with split.keys: counted rows have no keys."
    for column in sorted(config.gate.slices.keys() - map(str, columns.slices)):
        yield f'gate.slices.{column} needs "{column}" in columns.slices.'
    for key, needs in sorted(config.floor_keys().items()):
        if needs == "probabilities" and not columns.has_probabilities:
            yield f"gate.{key} needs probabilities. Set columns.probabilities or columns.score."
