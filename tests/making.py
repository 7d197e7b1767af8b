"""Small tables for tests, and short ways to ask what a run found."""

import sys
from pathlib import Path

import numpy as np
import polars as pl

import tailcheck

ROOT = Path(__file__).resolve().parent.parent
COMMAND = [sys.executable, "-m", "tailcheck"]
# A rule that is active, and that every model meets.
ANY = {"accuracy": 1e-12}
# Accuracy 0.785, macro F1 0.6644, and a rare class that is found 6 times in 20.
TICKETS = (
    "billing>billing*95 billing>technical*2 billing>account*3 technical>billing*21 technical>technical*56 "
    "technical>account*3 account>billing*2 account>technical*12 account>account*6"
)


def table(cells, *, ids="r", columns=("label", "prediction")):
    """From cells such as "a>b*3": three rows labelled a and predicted b. An empty part is null."""
    rows = []
    for cell in cells.split():
        values, _, times = cell.partition("*")
        rows += [[value or None for value in values.split(">")]] * int(times or 1)
    frame = pl.DataFrame(rows, dict.fromkeys(columns, pl.String), orient="row")
    return (
        frame.select(pl.format("{}{}", pl.lit(ids), pl.int_range(pl.len())).alias("id"), pl.all())
        if ids
        else frame
    )


RIGHT = pl.col("label") == pl.col("prediction")


def stream_of(ids, wrong=0.05):
    """A row for each id, the same whenever it is asked for: 60% "a", 35% "b" and 5% "c". More mistakes only add."""
    ids = np.array(ids)
    kind, luck = (ids * 0.6180339887 % 1), (ids * 0.7548776662 % 1)
    label = np.select([kind < 0.6, kind < 0.95], ["a", "b"], "c")
    return pl.DataFrame(
        {"id": ids, "label": label, "prediction": np.where(luck < wrong, np.where(label == "a", "b", "a"), label)}
    )


def promoted(config="tailcheck.toml", *, predictions=None, overrides=None, reason=None, **options):
    """Check, and promote that run as a person would."""
    result = tailcheck.check(config, predictions=predictions, overrides=overrides, **options)
    tailcheck.promote(result, config=config, predictions=predictions, overrides=overrides, reason=reason)
    return result


def training(cells, path="train.csv"):
    table(cells, ids="t", columns=["label"]).write_csv(path)
    return path


def long_tailed(rows, classes, seed=0, right=0.8):
    random = np.random.default_rng(seed)
    shares = 1 / np.arange(1, classes + 1)
    label = random.choice(classes, rows, p=shares / shares.sum())
    prediction = np.where(random.random(rows) < right, label, random.integers(0, classes, rows))
    names = pl.Series([f"class_{code}" for code in range(classes)])
    return pl.DataFrame(
        {"id": np.arange(rows) + 1000, "label": names.gather(label), "prediction": names.gather(prediction)}
    )


def write(path, text, encoding="utf-8"):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(text.encode(encoding))
    return str(path)


def gate(predictions, baseline=None, **config):
    """Check a table, or cells as `table` takes them, against config tables given as keywords."""
    predictions, baseline = (table(t) if isinstance(t, str) and ">" in t else t for t in (predictions, baseline))
    return tailcheck.check(config, predictions=predictions, baseline=baseline, save=False)


def found(result, status="fail"):
    """The checks of a status, as "id", "id:class", "id@slice" or "id:class@slice"."""
    return {
        check.id + (f":{check.class_}" if check.class_ else "") + (f"@{check.slice}" if check.slice else "")
        for check in result.with_status(status)
    }


def by_class(result):
    return {entry.label: entry for entry in result.classes}


def findings_of(result):
    """All that a run worked out, without what names the run and its inputs."""
    record = result.model_dump(
        include={"verdict", "rows", "scores", "intervals", "classes", "confusion", "slices"}
    )
    return {**record, "checks": sorted((c.id, c.status, c.class_ or "", c.slice or "") for c in result.checks)}
