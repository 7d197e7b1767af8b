"""Writes a benchmark's table from its name, such as `rows-1e6,classes-100,ids-int.parquet`. Seeded."""

import gzip
import shutil
import sqlite3
import sys
from pathlib import Path

import numpy as np
import polars as pl

CHUNK = 10_000_000
DEFAULTS = {"classes": "100", "labels": "text", "ids": "uuid", "model": "new", "kind": "plain", "files": "1"}


def uuids(numbers: np.ndarray) -> pl.Series:
    words = np.stack(
        [
            (numbers.astype(np.uint64) + np.uint64(1)) * np.uint64(odd)
            for odd in (0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F)
        ],
        1,
    )
    text = np.frombuffer(words.tobytes().hex().encode(), "S32")
    digits = pl.Series(text).cast(pl.String).str
    return pl.select(
        pl.concat_str([digits.slice(a, n) for a, n in ((0, 8), (8, 4), (12, 4), (16, 4), (20, 12))], separator="-")
    ).to_series()


IDS = {"int": lambda ids: ids, "sparse": lambda ids: ids * 1_000_003, "uuid": uuids}


def chunk(spec: dict, start: int, rows: int) -> pl.DataFrame:
    """The `old` model has the same rows as the `new`, and `train` has others."""
    classes, model = int(spec["classes"]), spec["model"]
    same, own = np.random.default_rng([start, model == "train"]), np.random.default_rng([start, 2, model == "old"])
    shares = 1 / np.arange(1, classes + 1)
    shares /= shares.sum()
    names = pl.Series(
        [f"intent_class_{code}" for code in range(classes)] if spec["labels"] == "text" else range(classes)
    )
    label, ids = (
        same.choice(classes, rows, p=shares),
        start + same.permutation(rows) + (10**10 if model == "train" else 7),
    )
    columns = {} if spec["ids"] == "none" else {"id": IDS[spec["ids"]](ids)}
    if "days" in spec:
        microseconds = (start + np.arange(rows)) * (int(spec["days"]) * 86_400e6 / float(spec["rows"]))
        columns["ts"] = np.datetime64("2026-01-01", "us") + microseconds.astype("timedelta64[us]")
    if spec["kind"] == "score":
        is_positive = same.random(rows) < 0.05
        return pl.DataFrame(
            {
                **columns,
                "label": is_positive.astype(int),
                "p": 1 / (1 + np.exp(own.normal(3 - 4 * is_positive, 1.5))),
            }
        )
    if spec["kind"] == "probabilities":
        odds = np.exp(own.normal(0, 1.5, (rows, classes)) + 4 * np.eye(classes)[label])
        odds /= odds.sum(axis=1, keepdims=True)
        if spec.get("shape") == "list":
            return pl.DataFrame({**columns, "label": names.gather(label), "p": pl.Series(odds).arr.to_list()})
        return pl.DataFrame(
            {**columns, "label": names.gather(label), **{f"p_{n}": p for n, p in zip(names, odds.T, strict=True)}}
        )
    prediction = np.where(own.random(rows) < 0.85, label, own.choice(classes, rows, p=shares))
    frame = pl.DataFrame({**columns, "label": names.gather(label), "prediction": names.gather(prediction)})
    if spec["kind"] == "features":
        frame = frame.with_columns(
            pl.Series(f"f{at}", same.integers(0, size, rows)).cast(pl.String).str.pad_start(3, "v")
            for at, size in enumerate((2, 3, 4, 5, 6, 8, 10, 15, 20, 50))
        )
        return frame.with_columns(
            prediction=pl.when(f2="vv1", f4="vv2").then(pl.lit(names[0])).otherwise("prediction")
        )
    if spec["kind"] == "sets":
        second, size = (
            names.gather((label + same.integers(1, classes, rows)) % classes),
            pl.Series(same.integers(1, 3, rows)),
        )
        return frame.with_columns(
            pl.concat_list(side, pl.lit(second)).list.head(pl.lit(size)) for side in ("label", "prediction")
        )
    if spec["kind"] == "nested":
        return frame.with_columns(prediction=pl.struct(name="prediction"), usage=pl.Series(ids % 50))
    extras = {
        "weights": lambda: {"weight": same.lognormal(0, 1, rows)},
        "groups": lambda: {"customer": uuids(ids // 10)},
        "slices": lambda: {"region": same.integers(0, 20, rows)},
    }
    frame = frame.with_columns(**extras[spec["kind"]]()) if spec["kind"] in extras else frame
    return frame.drop("prediction") if model == "train" else frame


def write_sqlite(frame: pl.DataFrame, path: Path) -> None:
    with sqlite3.connect(path) as database:
        database.execute("create table p (id text, label text, prediction text)")
        database.executemany("insert into p values (?, ?, ?)", frame.iter_rows())


def write(path: Path) -> None:
    name, _, suffix = path.name.partition(".")
    spec = DEFAULTS | dict(pair.split("-") for pair in name.split(","))
    rows, draft = int(float(spec["rows"])), path.with_name(f"draft.{suffix}")
    shutil.rmtree(draft) if draft.is_dir() else draft.unlink(missing_ok=True)
    if rows > 5 * CHUNK:
        parts = [
            chunk(spec, start * ("days" in spec), CHUNK).lazy()
            for start in range(0, rows if "days" in spec else 1, CHUNK)
        ]
        pl.concat(parts * (rows // CHUNK // len(parts))).sink_parquet(draft)
        draft.rename(path)
        return
    frame = pl.concat(chunk(spec, start, min(CHUNK, rows - start)) for start in range(0, rows, CHUNK))
    frame = (
        frame.sample(fraction=1, shuffle=True, seed=0) if spec["model"] == "old" and "order" not in spec else frame
    )
    frame = frame.with_columns(
        pl.int_range(pl.len()).alias(f"unused{at}") for at in range(int(spec.get("unused", 0)))
    )
    writers = {
        "parquet": pl.DataFrame.write_parquet,
        "csv": pl.DataFrame.write_csv,
        "csv.gz": lambda rows, to: to.write_bytes(gzip.compress(rows.write_csv().encode(), 1)),
        "arrow": pl.DataFrame.write_ipc,
        "jsonl": pl.DataFrame.write_ndjson,
        "json": pl.DataFrame.write_json,
        "xlsx": pl.DataFrame.write_excel,
        "delta": pl.DataFrame.write_delta,
        "sqlite": write_sqlite,
    }
    if spec["files"] == "1":
        writers[suffix](frame, draft)
    else:
        draft.mkdir()
        for number, part in enumerate(frame.iter_slices(rows // int(spec["files"]))):
            writers[suffix](part, draft / f"part-{number:04}.{suffix}")
    draft.rename(path)


if __name__ == "__main__":
    write(Path(sys.argv[1]))
