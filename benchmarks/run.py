"""Times tailcheck beside its peers and prints Markdown tables: `run.py [GROUP…]`.

Exits 1 if any figures disagree. A missed target is marked in its row.
"""

import compileall
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from track import HERE, WORK, Lap, free_port, peer, program, race, running, table, tailcheck

JSON = ("--json", "-")
ONE_SCORE = 'columns.score={column="p",positive=1}'
KINDS = {
    "sets": [],
    "slices": ["columns.slices=region"],
    "weights": ["columns.weight=weight"],
    "probabilities": ["columns.probabilities=p_{class}"],
}


def row(work: str, ours: Lap, name: str, theirs: Lap, target: str = "", met: bool | None = None) -> None:
    verdict = "" if met is None else f"{target}: {'met' if met else '**missed**'}"
    print(
        f"| {work} | {ours} | {name} | {theirs} | {theirs.seconds / ours.seconds:.2f}× | {verdict} |", flush=True
    )


def against(
    work: str, command: list[str], name: str, rival: list[str], times: float = 0, **settings: str
) -> list[Lap]:
    ours, theirs = race(command, rival, **settings)
    row(work, ours, name, theirs, f"{times:g}×", theirs.seconds >= times * ours.seconds if times else None)
    return [ours, theirs]


def memory(work: str, ours: Lap, most: float) -> None:
    print(
        f"| {work}: memory | {ours.mebibytes:,.0f} MiB | | | | {most:,.0f} MiB: {'met' if ours.mebibytes <= most else '**missed**'} |"
    )


def config(name: str, **tables: str) -> str:
    """Every check is on: ids, labels, the split, leakage, the floors and, with a baseline, regressions."""
    shutil.rmtree(WORK / ".tailcheck" / name, ignore_errors=True)
    keys = [f'{"regression" if key == "baseline" else "data"}.{key} = "{path}"' for key, path in tables.items()]
    (WORK / f"{name}.toml").write_text("\n".join([*keys, "gate = { macro_f1 = 0.5, rare_recall = 0.5 }"]))
    return str(WORK / f"{name}.toml")


def score() -> None:
    small = table("rows-3000.csv")
    against(
        "`score`, 3,000 rows of CSV",
        tailcheck("score", small, *JSON),
        "pandas, scikit-learn",
        peer("pandas_and_sklearn", small),
        2,
    )
    for name, words, times in (
        ("rows-1e7,ids-int.parquet", "10M rows of Parquet, integer ids", 4),
        ("rows-1e7,ids-int.csv", "10M rows of CSV, integer ids", 3),
        ("rows-5e7,ids-int.parquet", "50M rows of Parquet, integer ids", 10),
        ("rows-1e7.parquet", "10M rows of Parquet", 2),
        ("rows-1e7.csv", "10M rows of CSV", 2),
    ):
        ours, theirs = against(
            f"`score`, {words}", tailcheck("score", table(name), *JSON), "PyCM", peer("pycm", table(name)), times
        )
        if times > 3:
            memory("The same", ours, 500 if times == 4 else theirs.mebibytes / 10)


def bare() -> None:
    for rows, words in (("5e7", "50M"), ("5e8", "500M")):
        path = table(f"rows-{rows},ids-none.parquet")
        ours, _ = against(
            f"`score`, {words} rows, no ids",
            tailcheck("score", path, *JSON),
            "polars `group_by`",
            peer("polars_group_by", path, environment="own"),
            0.5,
        )
        memory("The same", ours, 300)
    against(
        "`score()`, 10M integers (the call alone)",
        peer("tailcheck_arrays", environment="own"),
        "`classification_report`",
        peer("classification_report"),
        20,
    )


def check() -> None:
    rows = table("rows-1e6.parquet")
    direct = tailcheck(
        "check", config("million", predictions=rows, train=table("rows-1e6,model-train.parquet")), *JSON
    )
    alone, _ = against(
        "`check --no-prefect`, 1M rows", [*direct, "--no-prefect"], "Evidently", peer("evidently", rows), 30
    )
    port = free_port()
    with running([program("own", "prefect"), "server", "start", "--host", "127.0.0.1", "--port", str(port)], port):
        ours, empty = race(
            direct, peer("empty_flow", environment="own"), PREFECT_API_URL=f"http://127.0.0.1:{port}/api"
        )
    row(
        "`check` as a flow, 1M rows",
        ours,
        "five empty tasks",
        empty,
        "that + direct + 1.5 s",
        ours.seconds <= empty.seconds + alone.seconds + 1.5,
    )
    row("The same on the temporary server", race(direct)[0], "`--no-prefect`", alone)


def flow() -> None:
    rows, port = table("rows-2000,classes-10.parquet"), free_port()
    check, rival = tailcheck("check", path := config("small", predictions=rows), *JSON), peer("evidently", rows)
    # The first start also creates Prefect's database.
    race(check, laps=1)
    against("`check` as a flow, 2,000 rows, starting its own server", check, "Evidently", rival, 0.75)
    with running(tailcheck("serve", path, "--port", str(port)), port):
        time.sleep(10)
        against("The same with `serve` running", check, "Evidently", rival, 2)
    against("The same with `--no-prefect`", [*check, "--no-prefect"], "Evidently", rival)


def scores() -> None:
    for words, name, key, times in (
        ("Multi-label, 10M rows", "rows-1e7,kind-sets", "name=sets", 5),
        ("The same with integer ids", "rows-1e7,ids-int,kind-sets", "name=sets", 5),
        ("One score, 10M rows", "rows-1e7,kind-score", ONE_SCORE, 6),
        ("The same with integer ids", "rows-1e7,ids-int,kind-score", ONE_SCORE, 6),
        (
            "50,000 rows of 1,000 probabilities",
            "rows-5e4,kind-probabilities,classes-1000",
            "columns.probabilities=p_{class}",
            20,
        ),
    ):
        path = table(f"{name}.parquet")
        ours, _ = against(
            words, tailcheck("score", path, *JSON, "--set", key), "scikit-learn", peer("sklearn_kind", path), times
        )
    memory("The same", ours, 1024)


def compare() -> None:
    for name, order, words, times in (
        ("rows-5e7,ids-int", "", "50M rows, integer ids", 1.5),
        ("rows-1e7", "", "10M rows, UUIDs", 1),
        ("rows-1e7", ",order-same", "10M rows, UUIDs, in one order", 1.5),
    ):
        paths = table(f"{name},model-old{order}.parquet"), table(f"{name}.parquet")
        ours, theirs = against(
            f"`compare`, {words}",
            tailcheck("compare", *paths, *JSON),
            "DuckDB join",
            peer("duckdb_join", *paths),
            times,
        )
        if name.startswith("rows-5e7"):
            memory("The same", ours, theirs.mebibytes / 4)


def wide() -> None:
    many, few = (
        tailcheck("score", table(f"rows-5e4,unused-{n}.parquet"), "--errors=out.csv") for n in (1000, 250)
    )
    against("`--errors`, 50,000 rows, 1,000 unused columns", many, "250 of them", few, 0.25)


def classes() -> None:
    outputs = [
        part for kind in ("json", "junit", "markdown", "html", "errors") for part in (f"--{kind}", f"out.{kind}")
    ]
    for rows, words in (("1e6", "1M"), ("1e7", "10M")):
        paths = [
            config(
                f"k{k}",
                predictions=table(f"rows-{rows},classes-{k}.parquet"),
                baseline=table(f"rows-{rows},classes-{k},model-old.parquet"),
            )
            for k in (20000, 100)
        ]
        many, few = (tailcheck("check", "--no-prefect", path, *outputs) for path in paths)
        against(
            f"20,000 classes, {words} rows, baseline, every output", many, "100 classes", few, 0.333, EXITS="1"
        )


def shapes() -> None:
    for name in (
        "classes-3,labels-int.parquet",
        "classes-20000.parquet",
        "ids-sparse.parquet",
        "files-1000.parquet",
        "files-1000.csv",
    ):
        path = table(f"rows-1e7,{name}")
        bare = peer(
            "polars_group_by", f"{path}/*{Path(path).suffix}" if "files" in name else path, environment="own"
        )
        against(
            f"`score`, 10M rows: {name.replace('-', ' ').replace('.', ', ').replace(',l', ', l')}",
            tailcheck("score", path, *JSON),
            "polars `group_by`",
            bare,
        )
    [refused] = race(tailcheck("score", table("rows-5e7,ids-int.parquet"), "--label", "id"), EXITS="2")
    print(
        f"| Refusing ids as labels, 50M rows | {refused} | | | | 2 GiB: {'met' if refused.mebibytes < 2048 else '**missed**'} |"
    )


def kinds() -> None:
    for kind, keys in KINDS.items():
        for rows, words, times in (("1e6", "1M", 2), ("1e7", "10M", 5)):
            path = table(f"rows-{rows},kind-{kind}{',classes-10' * (kind == 'probabilities')}.parquet")
            command = tailcheck("score", path, *JSON, *(f"--set={key}" for key in keys))
            against(
                f"{kind.replace('sets', 'multi-label')}, {words} rows",
                command,
                "scikit-learn",
                peer("sklearn_kind", path),
                times,
            )


def expressions() -> None:
    plain, nested = table("rows-1e7.parquet"), table("rows-1e7,kind-nested.parquet")
    path = tailcheck("score", nested, "--prediction", "prediction.name")
    against("A path, 10M rows", path, "plain columns", tailcheck("score", plain), 0.667)
    against(
        "A path and a filter", [*path, "--where", "usage > 0"], "plain columns", tailcheck("score", plain), 0.667
    )
    name = "rows-1e7,kind-probabilities,classes-10,labels-int"
    listed = tailcheck("score", table(f"{name},shape-list.parquet"), "--set=columns.probabilities=p", *JSON)
    columns = tailcheck("score", table(f"{name}.parquet"), "--set=columns.probabilities=p_{class}", *JSON)
    against("A list of 10 probabilities, 10M rows", listed, "plain columns", columns, 0.667)


def features() -> None:
    """Each beside a plain check of as many rows, and through each way in."""
    port = free_port()
    with running([program("own", "prefect"), "server", "start", "--host", "127.0.0.1", "--port", str(port)], port):
        for rows, words in (("4e3", "4,000"), ("3e6", "3M")):

            def of(more: str, rows: str = rows) -> str:
                return table(f"rows-{rows},classes-30{more}.parquet")

            plain = None
            for work, more, has_baseline, keys in (
                ("Floors", "", False, []),
                ("A baseline", "", True, []),
                ("A baseline and groups", ",kind-groups", True, ["columns.group=customer"]),
                ("A baseline with scores", ",kind-score", True, [ONE_SCORE]),
                (
                    "A path and a filter",
                    ",kind-nested",
                    False,
                    ["columns.prediction=prediction.name", "data.where=usage > 0"],
                ),
                (
                    "A week of a month, with the monitor",
                    ",days-30",
                    False,
                    ["columns.time=ts", "data.window=7d", "monitor={}"],
                ),
                ("Blocked, with causes", ",kind-features", False, ["gate.macro_f1=0.99"]),
            ):
                baseline = {"baseline": of(f"{more},model-old")} if has_baseline else {}
                path, date = config("features", predictions=of(more), **baseline), "2026-01-20" * ("days" in more)
                command = tailcheck("check", path, f"--date={date}", *(f"--set={key}" for key in keys))
                direct, called, flowed = race(
                    [*command, "--no-prefect"],
                    peer("tailcheck_check", path, date, *keys, environment="own"),
                    command,
                    laps=2,
                    EXITS="1",
                    PREFECT_API_URL=f"http://127.0.0.1:{port}/api",
                )
                plain = plain or direct
                row(
                    f"{work}, {words} rows (Python {called.seconds:.2f} s, flow {flowed.seconds:.2f} s)",
                    direct,
                    "floors",
                    plain,
                )


def growth() -> None:
    for kind, keys in KINDS.items():
        classes = ",classes-10" * (kind == "probabilities")
        paths = [table(f"rows-{rows},ids-none,kind-{kind}{classes}.parquet") for rows in ("6e7", "2e7")]
        large, small = (
            race(tailcheck("score", path, *(f"--set={key}" for key in keys)), laps=1)[0] for path in paths
        )
        work = f"{kind.replace('sets', 'multi-label')}, 60M rows, no ids"
        row(work, large, "20M rows", small, "memory within 15%", large.mebibytes <= 1.15 * small.mebibytes)


def source(name: str, place: str, **settings: str) -> None:
    commands = [peer("tailcheck_source", place, ids, environment="extras") for ids in ("ids", "none")]
    ours, without_ids, theirs = race(*commands, peer("bare_read", place, environment="extras"), laps=1, **settings)
    work = f"{name}, {ours.figures['rows']:,.0f} rows ({without_ids.seconds:.2f} s without ids)"
    row(work, ours, "polars read", theirs, "0.5×", 2 * theirs.seconds >= ours.seconds)


def sources() -> None:
    sizes = {"xlsx": "2e5", "json": "2e6", "sqlite": "1e6"}
    for suffix in ("csv", "csv.gz", "parquet", "arrow", "jsonl", "json", "xlsx", "delta", "sqlite"):
        for rows in ("3000", sizes.get(suffix, "1e7")):
            source(suffix, "sqlite:///" * (suffix == "sqlite") + table(f"rows-{rows}.{suffix}"))
    port = free_port()
    with running([program("extras", "moto_server"), "-H", "127.0.0.1", "-p", str(port)], port):
        endpoint = {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}", "AWS_ALLOW_HTTP": "true"}
        for rows in ("3000", "1e6"):
            upload = "import s3fs, sys; s = s3fs.S3FileSystem(); s.makedirs('bench', True); s.put_file(sys.argv[1], 'bench/p.parquet')"
            race([program("extras"), "-c", upload, table(f"rows-{rows}.parquet")], laps=1, **endpoint)
            source("Parquet on S3", "s3://bench/p.parquet", **endpoint)
    binaries, user = max(Path("/usr/lib/postgresql").glob("*/bin")), "postgres" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder:
        shutil.chown(folder, user or os.geteuid())
        subprocess.run(
            [binaries / "initdb", "-U", "bench", folder], user=user, cwd="/", check=True, capture_output=True
        )
        port = free_port()
        with running(
            [str(binaries / "postgres"), "-D", folder, "-h", "127.0.0.1", "-p", str(port), "-k", folder],
            port,
            user,
        ):
            time.sleep(2)
            url = f"postgresql://bench@127.0.0.1:{port}/postgres"
            for rows in ("3000", "1e6"):
                steps = [
                    "drop table if exists p",
                    "create table p (id text, label text, prediction text)",
                    f"\\copy p from '{table(f'rows-{rows}.csv')}' csv header",
                    "analyze p",
                ]
                subprocess.run(
                    [binaries / "psql", url, *(f"-c{step}" for step in steps)], check=True, capture_output=True
                )
                source("PostgreSQL", url)


def history() -> None:
    paths = [config(f"runs{runs}", predictions=table("rows-1e5.parquet")) for runs in (3650, 10)]
    for path, runs in zip(paths, (3650, 10), strict=True):
        subprocess.run([program("own"), HERE / "fill_store.py", path, str(runs)], check=True)
    against(
        "`history`, 3,650 runs",
        tailcheck("history", "--config", paths[0]),
        "10 runs",
        tailcheck("history", "--config", paths[1]),
        0.5,
    )
    many, few = (tailcheck("check", "--no-prefect", path) for path in paths)
    against("`check` after 3,650 runs", many, "10 runs", few, 0.95)


def status() -> None:
    paths = [config(f"model{at}", predictions=table("rows-3000.csv")) for at in range(100)]
    subprocess.run([program("own"), HERE / "fill_store.py", paths[0], "365"], check=True)
    for at in range(1, 100):
        shutil.copytree(WORK / ".tailcheck/model0", WORK / f".tailcheck/model{at}", copy_function=os.link)
    against(
        "`status`, 100 models with a year of runs",
        tailcheck("status", *paths),
        "one model",
        tailcheck("status", paths[0]),
        0.333,
        EXITS="1",
    )


def causes() -> None:
    path = table("rows-3e5,classes-10,kind-features.parquet")
    ours, theirs = against(
        "Causes, 300,000 rows of ten columns (the call alone)",
        peer("tailcheck_causes", path, environment="own"),
        "sliceline",
        peer("sliceline", path),
        30,
    )
    memory("The same", ours, theirs.mebibytes / 10)


def nightly() -> None:
    year, day = table("rows-1e8,ids-int,days-365.parquet"), table("rows-273973,ids-int,days-1.parquet")
    paths = [config(name, predictions=path) for name, path in (("year", year), ("day", day))]
    checks = [tailcheck("check", "--no-prefect", path, "--set=columns.time=ts") for path in paths]
    against(
        "One day of a year of 100M rows",
        [*checks[0], "--date=2026-07-01"],
        "that day alone",
        [*checks[1], "--date=2026-01-01"],
        0.5,
    )
    config("year", predictions=year)
    filled, once = race(
        [*checks[0], "--set=monitor={}", "--date=2026-01-01..2026-12-31"],
        tailcheck("score", year),
        laps=1,
        EXITS="01",
    )
    row(
        "Filling in that year",
        filled,
        "`score` on it",
        once,
        "ten of those + 50 ms a day",
        filled.seconds <= 10 * once.seconds + 0.05 * 365,
    )


def cluster() -> None:
    paths = table("rows-5e7,ids-int,model-old.parquet"), table("rows-5e7,ids-int.parquet")
    sparse = ["score", table("rows-5e7,ids-sparse.parquet")]
    for words, arguments in (("`score`, sparse ids", sparse), ("`compare`", ["compare", *paths])):
        laps = race(tailcheck(*arguments, *JSON))
        for workers in (2,):
            port, dask = free_port(), program("extras", "dask")
            with ExitStack() as servers:
                local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
                servers.enter_context(running([dask, "scheduler", "--port", str(port), *local], port))
                for _ in range(workers):
                    servers.enter_context(
                        running(
                            [dask, "worker", f"127.0.0.1:{port}", "--nthreads", "1", *local],
                            POLARS_MAX_THREADS="1",
                        )
                    )
                time.sleep(5)
                address = f"--set=cluster.address=127.0.0.1:{port}"
                # A cluster outlives a run, so its workers have imported tailcheck already.
                race(tailcheck("score", table("rows-1e7.parquet"), address, environment="extras"), laps=1)
                laps += race(tailcheck(*arguments, *JSON, address, environment="extras"))
        assert laps[0].figures == laps[1].figures
        row(
            f"{words}, 50M rows, two one-core workers",
            laps[1],
            "no cluster",
            laps[0],
            "0.5×",
            laps[1].seconds <= 2 * laps[0].seconds,
        )


GROUPS = {
    group.__name__: group
    for group in (
        score,
        bare,
        check,
        flow,
        compare,
        wide,
        classes,
        scores,
        shapes,
        kinds,
        expressions,
        features,
        growth,
        sources,
        history,
        status,
        causes,
        nightly,
        cluster,
    )
}

if __name__ == "__main__":
    WORK.mkdir(parents=True, exist_ok=True)
    # An installed package has its bytecode, and so have the peers.
    for folder in ("src", "flows", "metrics", "schemas"):
        compileall.compile_dir(HERE.parent / folder, quiet=1)
    for name in sys.argv[1:] or GROUPS:
        print(
            f"\n### {name}\n\n| Work | tailcheck | Beside | Its cost | tailcheck's speed | Target |\n|---|--:|---|--:|--:|---|"
        )
        GROUPS[name]()
