"""The same figures from other tools, each by its fastest route: `peers.py NAME FILE…` prints them as JSON."""

import json
import sys


def read(path, **options):
    import pandas

    if path.endswith(".csv"):
        return pandas.read_csv(path, engine="pyarrow", usecols=["label", "prediction"])
    return pandas.read_parquet(path, **options)


def pandas_and_sklearn(path):
    from sklearn.metrics import classification_report

    rows = read(path)
    return {
        "macro_f1": classification_report(rows.label, rows.prediction, output_dict=True, zero_division=0)[
            "macro avg"
        ]["f1-score"]
    }


def pycm(path):
    import pycm

    rows = read(path, columns=["label", "prediction"])
    return {"macro_f1": pycm.ConfusionMatrix(rows.label.tolist(), rows.prediction.tolist()).F1_Macro}


def evidently(path):
    from evidently import DataDefinition, Dataset, MulticlassClassification, Report
    from evidently.metrics import F1ByLabel, RecallByLabel

    definition = DataDefinition(
        classification=[MulticlassClassification(target="label", prediction_labels="prediction")]
    )
    rows = Dataset.from_pandas(read(path, columns=["label", "prediction"]), data_definition=definition)
    scores = Report([F1ByLabel(), RecallByLabel()]).run(rows).dict()["metrics"][0]["value"]
    return {"macro_f1": sum(scores.values()) / len(scores)}


def macro_f1(cells):
    hits, sizes = {}, {}
    for label, prediction, rows in cells:
        hits[label] = hits.get(label, 0) + rows * (label == prediction)
        for name in (label, prediction):
            sizes[name] = sizes.get(name, 0) + rows
    return {"macro_f1": sum(2 * hits.get(name, 0) / size for name, size in sizes.items()) / len(sizes)}


def polars_group_by(path):
    import polars

    scan = polars.scan_csv if path.endswith(".csv") else polars.scan_parquet
    return macro_f1(scan(path).group_by("label", "prediction").len().collect(engine="streaming").rows())


def duckdb_join(baseline, candidate):
    import duckdb

    duckdb.sql("set enable_progress_bar = false")
    joined = f"select a.label, a.prediction, count(*), b.prediction from '{candidate}' a join '{baseline}' b using (id) group by all"
    return macro_f1(row[:3] for row in duckdb.sql(joined).fetchall())


def sklearn_kind(path):
    """Labels are factorised first, which makes scikit-learn many times faster than it is on text."""
    import numpy
    import pandas
    import pyarrow.parquet
    from sklearn import metrics

    def f1(labels, predictions, **options):
        scores = metrics.precision_recall_fscore_support(labels, predictions, zero_division=0, **options)
        return numpy.mean(scores[2])

    if "kind-sets" in path:
        return sklearn_sets(path, f1)
    rows = read(path, columns=[name for name in pyarrow.parquet.read_schema(path).names if name != "id"])
    if "kind-score" in path:
        metrics.average_precision_score(rows.label, rows.p)
        return {
            "macro_f1": f1(rows.label, rows.p >= 0.5),
            "macro_roc_auc": metrics.roc_auc_score(rows.label, rows.p),
            "log_loss": metrics.log_loss(rows.label, rows.p),
            "brier": metrics.brier_score_loss(rows.label, rows.p),
        }
    label, names = pandas.factorize(rows.label)
    if "kind-probabilities" in path:
        p = rows[[f"p_{name}" for name in names]].to_numpy()
        ranks = {"roc_auc": metrics.roc_auc_score, "average_precision": metrics.average_precision_score}
        found = {
            f"macro_{key}": numpy.mean([rank(label == k, p[:, k]) for k in range(len(names))])
            for key, rank in ranks.items()
        }
        return found | {
            "macro_f1": f1(label, p.argmax(1)),
            "log_loss": metrics.log_loss(label, p),
            "brier": metrics.brier_score_loss(label, p),
        }
    prediction = names.get_indexer(rows.prediction)
    weights = rows.weight.to_numpy() if "weight" in rows else None
    for chosen in rows.groupby("region").indices.values() if "region" in rows else ():
        f1(label[chosen], prediction[chosen])
        metrics.confusion_matrix(label[chosen], prediction[chosen])
    metrics.confusion_matrix(label, prediction, sample_weight=weights)
    return {"macro_f1": f1(label, prediction, sample_weight=weights)}


def sklearn_sets(path, f1):
    import numpy
    import pyarrow.compute as compute
    import pyarrow.parquet
    from scipy import sparse
    from sklearn import metrics

    rows = pyarrow.parquet.read_table(path, columns=["label", "prediction"])
    names, sides = compute.unique(compute.list_flatten(rows["label"])), []
    for column in rows.columns:
        where = (
            compute.list_parent_indices(column).to_numpy(),
            compute.index_in(compute.list_flatten(column), names).to_numpy(),
        )
        sides.append(
            sparse.csr_array((numpy.ones(len(where[0]), bool), where), shape=(len(rows), len(names))).astype("i1")
        )
    found = {"accuracy": metrics.accuracy_score(*sides), "hamming_loss": metrics.hamming_loss(*sides)}
    return found | {"macro_f1": f1(*sides), "samples_f1": f1(*sides, average="samples")}


def integers():
    import numpy

    random = numpy.random.default_rng(0)
    label = random.integers(0, 100, 10_000_000)
    return label, numpy.where(random.random(len(label)) < 0.85, label, random.integers(0, 100, len(label)))


def timed(work):
    """Start-up aside: `seconds` replaces the time of the whole process."""
    import time

    start = time.perf_counter()
    figures = work()
    return {**figures, "seconds": time.perf_counter() - start}


def classification_report():
    from sklearn.metrics import classification_report as report

    arrays = integers()
    return timed(lambda: {"macro_f1": report(*arrays, output_dict=True)["macro avg"]["f1-score"]})


def tailcheck_arrays():
    from tailcheck import score

    arrays = integers()
    return timed(lambda: {"macro_f1": score(*arrays).scores.macro.f1})


def tailcheck_source(source, ids):
    from tailcheck import check

    place = {"url": source, "query": "select * from p"} if source.startswith(("sqlite", "postgresql")) else source

    def work():
        result = check(
            {"data.predictions": place, "gate.accuracy": 0.1, "columns.id": ids == "ids" and "id"}, save=False
        )
        return {"rows": result.rows}

    return min((timed(work) for _ in range(3)), key=lambda lap: lap["seconds"])


def tailcheck_check(config, date, *keys):
    from tailcheck import check
    from tailcheck.schemas.config_file import parse_settings

    def work():
        assert check(config, date=date, overrides=parse_settings(keys)).scores
        return {}

    return min((timed(work) for _ in range(2)), key=lambda lap: lap["seconds"])


def bare_read(source):
    import polars

    def work():
        if source.startswith(("sqlite", "postgresql")):
            import sqlalchemy

            with sqlalchemy.create_engine(source).connect() as connection:
                return {"rows": polars.read_database("select * from p", connection).height}
        readers = {"gz": "csv", "arrow": "ipc", "jsonl": "ndjson", "xlsx": "excel"}
        suffix = source.rpartition(".")[2]
        return {"rows": getattr(polars, f"read_{readers.get(suffix, suffix)}")(source).height}

    return min((timed(work) for _ in range(3)), key=lambda lap: lap["seconds"])


def tailcheck_causes(path):
    """The whole blocked run, of which the search is a part."""
    from tailcheck import score

    def work():
        return {"is_planted": score(path, overrides={"gate.macro_f1": 0.99}).causes[0].columns == ["f2", "f4"]}

    return min((timed(work) for _ in range(3)), key=lambda lap: lap["seconds"])


def sliceline(path):
    from sliceline.slicefinder import Slicefinder

    rows = read(path)
    finder = Slicefinder(alpha=0.95, k=3, max_l=2, min_sup=20, verbose=False)

    def work():
        finder.fit(rows.filter(regex=r"^f\d"), (rows.label != rows.prediction).astype(float))
        return {"is_planted": [at for at, value in enumerate(finder.top_slices_[0]) if value] == [2, 4]}

    return timed(work)


def empty_flow():
    import prefect

    steps = [prefect.task(lambda: None, name=f"step {number}") for number in range(5)]
    prefect.flow(lambda: [step() for step in steps], name="empty")()
    return {}


if __name__ == "__main__":
    print(json.dumps({key: float(value) for key, value in globals()[sys.argv[1]](*sys.argv[2:]).items()}))
