"""How often the search for causes puts a planted one first, and how often it invents one.

Every trial goes through `tailcheck.compare`. Exits 1 if a rate misses its target.
"""

import argparse
import sys

import numpy as np
import polars as pl

import tailcheck

LEAST_FOUND, MOST_INVENTED = 0.9, 0.05
ROWS, CLASSES = 10_000, 20
WORDS = np.array([f"word{at}" for at in range(400)])
PLANTED = {
    "a value": "app = 'web'",
    "a missing value": "age is null",
    "a range": "amount >= 150",
    "two conditions": "amount >= 60 and country = 'FR'",
    "a word": r"text ~ '\bword7\b'",
}


def rows_of(random: np.random.Generator, rows: int = ROWS) -> pl.DataFrame:
    """`team` merely follows the class, and must not be blamed when a class falls."""
    label = np.minimum(random.geometric(0.15, rows) - 1, CLASSES - 1)
    words = pl.Series(np.minimum(random.zipf(1.3, (rows, 6)), 400) - 1).arr.to_list()
    return pl.DataFrame(
        {
            "id": np.arange(rows),
            "label": label,
            "app": random.choice(["web", "ios", "android", "api"], rows),
            "country": random.choice(["DE", "FR", "US", "JP"], rows),
            "amount": random.lognormal(4, 1, rows).round(2),
            "age": pl.Series(np.where(random.random(rows) < 0.1, np.nan, random.integers(18, 80, rows))).fill_nan(
                None
            ),
            "hour": random.integers(0, 24, rows),
            "team": np.char.add("team", (label // 2).astype(str)),
            "text": words.list.eval(pl.format("word{}", pl.element())).list.join(" "),
        }
    )


def trial(where: str | None, random: np.random.Generator, *, paired: bool) -> bool | None:
    """Three in ten of the planted rows are lost. With none planted, five classes lose that share wherever they are."""
    rows = rows_of(random)
    label, luck = rows["label"].to_numpy(), random.random((3, ROWS))
    planted = rows.select(pl.sql_expr(where).fill_null(False)).to_series().to_numpy() if where else label % 4 == 0
    was_right = luck[0] < 0.85
    is_right = np.where(luck[1] < 0.3, random.random(ROWS) < 0.85, was_right) & ~(planted & (luck[2] < 0.3))
    before, after = (
        rows.with_columns(prediction=np.where(right, label, (label + 1) % CLASSES))
        for right in (was_right, is_right)
    )
    result = tailcheck.compare(before, after, overrides={"columns.show": ["text"], "regression.paired": paired})
    assert not any("failed" in note for note in result.notes), result.notes
    if result.verdict != "blocked":
        return None
    if not (where and result.causes):
        return bool(result.causes)
    named = rows.select(pl.sql_expr(result.causes[0].where).fill_null(False)).to_series().to_numpy()
    is_about_it = result.causes[0].columns == sorted(set(pl.sql_expr(where).meta.root_names()))
    return is_about_it and (named & planted).sum() >= 0.7 * (named | planted).sum()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=100)
    trials, missed = parser.parse_args().trials, False
    print("| Planted | Paired | Unpaired |\n|---|--:|--:|")
    for seed, (name, where) in enumerate([*PLANTED.items(), ("nothing: runs given a cause", None)]):
        random = np.random.default_rng(seed)
        outcomes = ([trial(where, random, paired=flag) for _ in range(trials)] for flag in (True, False))
        rates = [np.mean([one for one in own if one is not None]) for own in outcomes]
        missed |= min(rates) < LEAST_FOUND if where else max(rates) > MOST_INVENTED
        print(f"| {name} | {rates[0]:.0%} | {rates[1]:.0%} |", flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
