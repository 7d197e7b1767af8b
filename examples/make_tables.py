"""Writes the example's tables: a simulated, long-tailed task of routing support tickets.

Both models are simulated too. The second has all but lost two rare queues, and its accuracy is the higher.
"""

from pathlib import Path

import numpy as np
import polars as pl

TEST_ROWS = {
    "billing": 900,
    "login": 640,
    "delivery": 480,
    "returns": 330,
    "upgrade": 220,
    "cancellation": 160,
    "bug_report": 100,
    "accessibility": 50,
    "data_request": 45,
    "fraud_report": 40,
    "legal_notice": 35,
}
LOST = {"fraud_report": "billing", "legal_notice": "cancellation"}


def make_tables(folder: Path) -> None:
    random = np.random.default_rng(7)
    names, sizes = np.array(list(TEST_ROWS)), np.array(list(TEST_ROWS.values()))
    label = random.permutation(np.repeat(np.arange(len(names)), sizes))
    # Small classes are harder, and mistakes go to large ones.
    skill = np.interp(np.log(sizes), np.log([35, 900]), [0.74, 0.92])[label]
    luck, mistake = random.random(len(label)), random.choice(len(names), len(label), p=sizes / sizes.sum())
    good = names[np.where(luck < skill, label, mistake)]
    bad = names[np.where(luck < skill + 0.035, label, mistake)]
    for name, taker in LOST.items():
        bad[(names[label] == name) & (luck > 0.12)] = taker

    ids = [f"ticket-{number}" for number in random.permutation(5 * len(label)) + 10_000]
    for file, prediction in (("good.csv", good), ("bad.csv", bad)):
        pl.DataFrame({"id": ids[: len(label)], "label": names[label], "prediction": prediction}).write_csv(
            folder / file
        )
    train = names[random.permutation(np.repeat(np.arange(len(names)), 4 * sizes))]
    pl.DataFrame({"id": ids[len(label) :], "label": train}).write_csv(folder / "train.csv")


if __name__ == "__main__":
    make_tables(Path(__file__).parent)
