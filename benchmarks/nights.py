"""Years of drifting nights through `tailcheck.check`, with the config that `init --time` writes.

Exits 1 if a rate misses its target.
"""

import argparse
import contextlib
import datetime
import io
import sys
import tempfile
from collections.abc import Iterator

import numpy as np
import polars as pl

import tailcheck
from tailcheck.cli.main import main as command_line

MOST_ALARMS_A_YEAR, LEAST_CAUGHT = 3, 0.8
REFERENCE, PATIENCE, FALL = 28, 30, 0.2
# Rows on an average night. The smallest classes often have none.
ROWS = np.array([1400, 600, 350, 200, 120, 80, 50, 30, 20, 12, 6, 6, 6, 6, 6, 6, 3, 3, 1.5, 0.5])
NAMES = np.array([f"c{at}" for at in range(len(ROWS))])
FIRST = datetime.date(2020, 1, 6)


def nights(count: int, fall: float, random: np.random.Generator) -> Iterator[pl.DataFrame]:
    """Recall wanders by about 0.015 and volumes by 10%, over a week or two. Weekends have half the rows."""
    usual, wander = random.uniform(0.7, 0.95, len(ROWS)), random.normal(size=(2, len(ROWS)))
    for at in range(count):
        wander = 0.9 * wander + 0.19**0.5 * random.normal(size=wander.shape)
        volume = ROWS * np.exp(0.1 * wander[0]) * (7 / 12 if at % 7 >= 5 else 7 / 6)
        label = np.repeat(np.arange(len(ROWS)), random.poisson(volume))
        recall = usual + 0.015 * wander[1] - fall * (ROWS == 6) * (at >= REFERENCE)
        other = random.choice(len(ROWS), len(label), p=ROWS / ROWS.sum())
        other = np.where(other == label, label == 0, other)
        prediction = np.where(random.random(len(label)) < recall[label], label, other)
        yield pl.DataFrame(
            {"day": FIRST + datetime.timedelta(at), "label": NAMES[label], "prediction": NAMES[prediction]}
        )


def watched(count: int, fall: float, seed: int) -> Iterator[tailcheck.Result]:
    tables = list(nights(REFERENCE + count, fall, np.random.default_rng([seed, count])))
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        pl.concat(tables[:REFERENCE]).write_parquet("p.parquet")
        with contextlib.redirect_stdout(io.StringIO()):
            assert command_line(["init", "p.parquet", "--time", "day"]) == 0
        for table in tables[REFERENCE:]:
            yield tailcheck.check(predictions=table, date=table["day"][0])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--years", type=int, default=6)
    parser.add_argument("--falls", type=int, default=15, help="tables, each with six classes that fall")
    options, alarms, failed, caught = parser.parse_args(), 0, 0, []
    for seed in range(options.years):
        earlier = set()
        for result in watched(365, 0, seed):
            failures = {(check.id, check.class_) for check in result.with_status("fail")}
            alarms, failed, earlier = alarms + bool(failures - earlier), failed + bool(failures), failures
    print(f"{alarms / options.years:.1f} false alarms a year, on {failed / options.years:.1f} nights", flush=True)
    for seed in range(options.falls):
        named = {check.class_ for result in watched(PATIENCE, FALL, seed) for check in result.with_status("fail")}
        caught += [name in named for name in NAMES[ROWS == 6]]
    print(
        f"{np.mean(caught):.0%} of {len(caught)} falls of {FALL} at six rows a night caught within {PATIENCE} nights"
    )
    return int(alarms > MOST_ALARMS_A_YEAR * options.years or np.mean(caught) < LEAST_CAUGHT)


if __name__ == "__main__":
    sys.exit(main())
