"""A real Dask cluster of separate worker processes, on loopback."""

import logging
import os
import signal
from pathlib import Path

import distributed
import numpy as np
import polars as pl
import pytest

import tailcheck
from making import findings_of, found, long_tailed


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": logging.CRITICAL}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(autouse=True)
def small_shards(monkeypatch):
    monkeypatch.setattr("tailcheck.engine.cluster.ROWS_PER_SHARD", 1500)
    monkeypatch.setattr("tailcheck.engine.partitions.ROWS_PER_PARTITION", 2500)


def both_ways(client, config):
    cluster = {"cluster.address": client.scheduler.address}
    return [tailcheck.check(config, overrides=overrides, save=False) for overrides in ({}, cluster)]


def write_tables(rows):
    Path("parts").mkdir()
    rows.head(4000).write_parquet("parts/0.parquet")
    rows.slice(4000).write_parquet("parts/1.parquet")
    better = pl.when(pl.col("id") % 5 == 0).then("label").otherwise("prediction")
    rows.with_columns(prediction=better).reverse().write_parquet("old.parquet")
    return {"data.predictions": "parts", "regression.baseline": "old.parquet", "gate.rare_recall": 0.8}


def test_a_cluster_gives_the_single_machine_result(client):
    config = write_tables(long_tailed(6000, 9).with_columns(region=pl.col("id") % 3))
    long_tailed(6000, 9).with_columns(pl.col("id") + 5990).write_csv("train.csv")
    alone, spread = both_ways(client, config | {"data.train": "train.csv", "columns.slices": ["region"]})
    assert (findings_of(spread), spread.comparison) == (findings_of(alone), alone.comparison)
    assert [check.message for check in spread.checks] == [check.message for check in alone.checks]
    assert {"split.leakage", "regression.macro_f1"} <= found(spread)


def test_weighted_sets_agree_and_can_be_promoted(client):
    rows = long_tailed(6000, 5).with_columns(
        pl.concat_list("label"), pl.concat_list("prediction"), w=np.random.default_rng(0).random(6000)
    )
    config = write_tables(rows) | {
        "columns.weight": "w",
        "columns.id": False,
        "regression.baseline": "parts",
        "gate.rare_recall": 0.1,
    }
    alone, spread = both_ways(client, config)
    assert (spread.scores.flat(), spread.comparison.method) == (
        pytest.approx(alone.scores.flat(), abs=1e-12),
        "paired by position",
    )
    assert spread.intervals["macro_f1"] == pytest.approx(alone.intervals["macro_f1"], abs=1e-12)
    del config["regression.baseline"]
    tailcheck.check(config, overrides={"cluster.address": client.scheduler.address}, promote=True)
    assert tailcheck.check(config | {"regression": {}}).comparison.paired


def test_a_frame_joins_its_truth_on_a_cluster(client):
    rows = long_tailed(6000, 5)
    rows.select("id", "label").write_csv("truth.csv")
    settings = {"data.truth": "truth.csv", "cluster.address": client.scheduler.address}
    assert tailcheck.score(rows.drop("label").reverse(), overrides=settings).scores == tailcheck.score(rows).scores


@pytest.mark.parametrize("dtype", [pl.Int64, pl.String])
def test_a_duplicate_id_that_spans_two_shards_is_found(client, dtype):
    rows = long_tailed(6000, 5)
    write_tables(pl.concat([rows, rows.head(1)]))
    for part in Path("parts").iterdir():
        pl.read_parquet(part.read_bytes()).cast({"id": dtype}).write_parquet(part)
    alone, spread = both_ways(client, {"data.predictions": "parts", "gate.accuracy": 0.1})
    assert (found(spread), spread.checks) == ({"ids.unique"}, alone.checks)


@pytest.mark.parametrize("when", [2, 7])
def test_a_worker_killed_mid_run_changes_nothing(client, when, caplog):
    config, seen = write_tables(long_tailed(6000, 9)), []
    client.wait_for_workers(2)
    victim = min(client.run(os.getpid).values())

    def kill_once(record):
        seen.append(record.getMessage().startswith("On the cluster"))
        if seen[-1] and sum(seen) == when:
            os.kill(victim, signal.SIGKILL)

    caplog.set_level(logging.INFO, "tailcheck.progress")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(logging.getLogger("tailcheck.progress"), "filters", [kill_once])
        alone, spread = both_ways(client, config)
    assert victim not in client.run(os.getpid).values()
    assert (findings_of(spread), spread.comparison) == (findings_of(alone), alone.comparison)


def test_an_unreachable_scheduler_is_no_verdict(cli, monkeypatch):
    monkeypatch.setattr("tailcheck.engine.cluster.SECONDS_TO_CONNECT", 0.5)
    long_tailed(10, 2).write_csv("p.csv")
    with distributed.LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as gone:
        address = gone.scheduler_address
    assert cli("score", "p.csv", "--set", f"cluster.address={address}").code == 3
