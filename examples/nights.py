"""Ten weeks of a fraud model in production. Eight frauds a night are too few to judge one night by."""

import datetime
import os
import subprocess
import sys
import tempfile

import numpy as np
import polars as pl

import tailcheck

FIRST, SLIDE = datetime.date(2026, 9, 1), datetime.date(2026, 10, 27)


def night(day: datetime.date, random: np.random.Generator) -> pl.DataFrame:
    label = np.repeat(["ok", "spam", "fraud"], random.poisson([600, 150, 8]))
    recall = np.select([label == "ok", label == "spam"], [0.98, 0.9], 0.85 if day < SLIDE else 0.55)
    prediction = np.where(random.random(len(label)) < recall, label, np.where(label == "ok", "spam", "ok"))
    return pl.DataFrame({"day": day, "label": label, "prediction": prediction})


def tell() -> bool:
    """Whether the quiet weeks passed and the slide was caught."""
    random, days = np.random.default_rng(0), [FIRST + datetime.timedelta(at) for at in range(70)]
    nights = [night(day, random) for day in days]
    print(
        "\nA nightly check. First, from four weeks of production rows:\n$ tailcheck init fraud.parquet --time day",
        flush=True,
    )
    pl.concat(nights[:28]).write_parquet("fraud.parquet")
    subprocess.run(
        [sys.executable, "-m", "tailcheck", "init", "fraud.parquet", "--time", "day", "--set", "name=fraud"],
        check=True,
    )
    pl.concat(nights).write_parquet("fraud.parquet")
    print(f"\nThen a run each night. On {SLIDE}, the recall of fraud quietly falls from 0.85 to 0.55.")
    for day in days[28:]:
        result = tailcheck.check(date=day)
        if not result.passed:
            print(f"{day} {result.explanation()}")
            return day > SLIDE
        if day.weekday() == 0 or day >= SLIDE:
            fraud = next(entry for entry in result.classes if entry.label == "fraud")
            print(f"{day} passed, with {fraud.hits} of {fraud.support} frauds found")
    return False


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        is_as_intended = tell()
        os.chdir(tempfile.gettempdir())
    sys.exit(0 if is_as_intended else "The demo went wrong: the alarm was early, or never came.")
