"""A flow that trains, checks and deploys. A model that is blocked never reaches `deploy`.

python examples/train_and_deploy.py             # passes, and writes deployed.npy
python examples/train_and_deploy.py --starved   # the rare class is all but lost from training: blocked
"""

import shutil
import sys
from pathlib import Path

import numpy as np
import polars as pl
from prefect import flow, task

import tailcheck
from tailcheck.flows import model_check
from tailcheck.schemas.errors import VerdictError

CLASSES = np.array(["billing", "login", "fraud"])
CONFIG = {"name": "router", "rare": {"classes": ["fraud"]}, "gate": {"macro_f1": 0.6, "rare_recall": 0.7}}


def simulated_tickets(sizes: list[int], seed: int) -> tuple[np.ndarray, np.ndarray]:
    labels = np.repeat(np.arange(len(CLASSES)), sizes)
    return np.random.default_rng(seed).normal(3 * np.eye(len(CLASSES))[labels]), labels


@task
def train(fraud_rows: int) -> np.ndarray:
    """A least-squares classifier stands in for yours."""
    features, labels = simulated_tickets([2000, 1000, fraud_rows], seed=0)
    return np.linalg.lstsq(features, np.eye(len(CLASSES))[labels])[0]


@task
def deploy(model: Path) -> None:
    if not (proof := tailcheck.verify(model, config=CONFIG)):
        raise RuntimeError(proof.message)
    shutil.copyfile(model, "deployed.npy")


@flow
def train_and_deploy(fraud_rows: int = 600) -> None:
    weights = train(fraud_rows)
    np.save(model := Path("candidate.npy"), weights)
    features, labels = simulated_tickets([1000, 500, 60], seed=1)
    predictions = pl.DataFrame({"label": CLASSES[labels], "prediction": CLASSES[(features @ weights).argmax(1)]})
    # Raises unless the model passes.
    model_check(CONFIG, predictions=predictions, model=model, tags={"fraud_rows": str(fraud_rows)})
    deploy(model)


if __name__ == "__main__":
    try:
        train_and_deploy(5 if "--starved" in sys.argv else 600)
    except VerdictError as error:
        sys.exit(f"Not deployed. {error}")
