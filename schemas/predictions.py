"""`prediction_schema`: the gate's checks of labels and numbers, for a frame of your own."""

from typing import Any

import pandera.polars as pa
import polars as pl

from tailcheck.schemas.config import Config, Expression
from tailcheck.schemas.config_file import ConfigLike, read_config
from tailcheck.schemas.errors import config_error
from tailcheck.schemas.headings import columns_named, plain
from tailcheck.schemas.tables import RANGES, always_on, class_column, number_column, range_of_sum


class _PredictionSchema(pa.DataFrameSchema):
    """Finds its columns as the gate does, spells their values as the gate does, and then checks each."""

    config: Config

    @classmethod
    def get_backend(cls, *arguments: Any, **options: Any) -> Any:
        # pandera looks its backends up by the exact class.
        return pa.DataFrameSchema.get_backend(*arguments, **options)

    def validate(self, check_obj: Any, *arguments: Any, **options: Any) -> Any:
        # On a LazyFrame, pandera would check the types alone.
        frame = check_obj.collect() if isinstance(check_obj, pl.LazyFrame) else check_obj
        frame = frame if isinstance(frame, pl.DataFrame) else pl.from_pandas(frame)
        with always_on():
            super().validate(_as_the_gate_reads_it(frame, self.config), *arguments, **options)
        return check_obj


def prediction_schema(config: ConfigLike) -> pa.DataFrameSchema:
    """The schema of a prediction table. `config` is a path or a dict, and needs neither data nor a rule."""
    settings = read_config(config)
    chosen, labels = settings.columns, settings.labels
    if settings.data.where or any(isinstance(column, Expression) for _, column in chosen):
        raise config_error(
            "prediction_schema checks plain columns, and this config computes some.", "Use tailcheck.score."
        )
    known = None if labels.classes is None else _accepted_spellings(settings)
    columns = {
        "label": class_column(
            known and known | {_folded(mark, settings) for mark in labels.unlabelled},
            nullable="" in labels.unlabelled,
        ),
        "prediction": class_column(None if labels.abstain else known, nullable=labels.abstain),
        "id": pa.Column(pl.String, unique=True, required=bool(chosen.id)),
    }
    columns["label"].required = settings.data.truth is None
    columns["prediction"].required = not chosen.has_probabilities
    columns |= {name: number_column(*RANGES[name]) for name in ("count", "weight") if getattr(chosen, name)}
    if "{class}" in str(chosen.probabilities) or (chosen.score and not chosen.score.margin):
        columns |= {f"{end} probability": number_column(*RANGES["probability"]) for end in ("lowest", "highest")}
    if chosen.probabilities:
        columns["sum of probabilities"] = number_column(*range_of_sum(len(labels.classes or range(20))))
        columns["sum of probabilities"].required = False
    schema = _PredictionSchema(columns, name=f"predictions of {settings.name}")
    schema.config = settings
    return schema


def _folded(name: str, config: Config) -> str:
    return str(pl.select(_name(pl.lit(name), config)).item())


def _name(values: pl.Expr, config: Config) -> pl.Expr:
    text = values.cast(pl.String).str.strip_chars().str.normalize("NFC").str.replace(r"^(-?\d+)\.0+$", "$1")
    is_folded = text.str.contains("(?i)^(true|false)$") | config.labels.ignore_case
    return pl.when(is_folded).then(text.str.to_lowercase()).otherwise(text).replace("", None)


def _accepted_spellings(config: Config) -> set[str]:
    classes = list(config.labels.classes or ())
    numbers = [] if any(name.isdecimal() for name in classes) else list(map(str, range(len(classes))))
    spellings = pl.Series([*classes, *numbers, *config.labels.map, *config.labels.exclude])
    return set(pl.select(_name(pl.lit(spellings), config)).to_series())


def _as_the_gate_reads_it(frame: pl.DataFrame, config: Config) -> pl.DataFrame:
    """The test rows, with one column for each of the schema's. Of a set of labels, one that is at fault stands for all."""
    frame, chosen = frame.fill_nan(None), config.columns

    def found(column: Any, role: str) -> list[pl.Series]:
        positions = [] if column is False else columns_named(column, role, frame.columns)
        return sorted((frame[:, at] for at in positions), key=lambda values: plain(values.name) != role)

    for split in found(chosen.split, "split")[:1]:
        frame = frame.filter(
            split.cast(pl.String).str.strip_chars().str.to_lowercase() == config.split.value_of("test")
        )
    columns: dict[str, Any] = {"id": ids[0].cast(pl.String)} if (ids := found(chosen.id, "id")) else {}
    for role in ("label", "prediction"):
        if parts := found(getattr(chosen, role), role):
            columns[role] = _classes(parts, getattr(chosen, role), config)
    for role in ("count", "weight"):
        if numbers := found(getattr(chosen, role) or False, role):
            columns[role] = numbers[0].cast(pl.Float64, strict=False)
    parts = found(chosen.score.column if chosen.score else chosen.probabilities or False, "probabilities")
    if parts and not parts[0].dtype.is_nested():
        matrix = pl.DataFrame(parts).cast(pl.Float64, strict=False).to_numpy()
        columns |= {"lowest probability": matrix.min(axis=1), "highest probability": matrix.max(axis=1)}
        is_single = "{class}" not in str(chosen.label) and not config.labels.separator
        columns |= {"sum of probabilities": matrix.sum(axis=1)} if chosen.probabilities and is_single else {}
    return frame.select(
        **{name: pl.lit(pl.Series(v)) if not isinstance(v, pl.Expr) else v for name, v in columns.items()}
    )


def _classes(parts: list[pl.Series], column: Any, config: Config) -> pl.Expr:
    stand_in = _folded((config.labels.classes or ["any"])[0], config)
    values = pl.lit(parts[0])
    if "{class}" in str(column):
        flags = [_name(pl.lit(part), config).is_in(["0", "1", "true", "false"]) for part in parts]
        return pl.when(pl.all_horizontal(flags)).then(pl.lit(stand_in))
    if not parts[0].dtype.is_nested() and not config.labels.separator:
        return _name(values, config)
    members = (
        values if parts[0].dtype.is_nested() else values.fill_null("").str.split(config.labels.separator or "")
    )
    names = members.list.eval(_name(pl.element(), config).drop_nulls())
    known = list(_accepted_spellings(config)) if config.labels.classes else []
    return pl.when(members.is_not_null()).then(
        names.list.set_difference(pl.lit(known, pl.List(pl.String))).list.first().fill_null(stand_in)
    )
