"""One model's runs and promotions."""

import hashlib
import json
import re
import uuid
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from tailcheck.schemas.config import Config
from tailcheck.schemas.errors import TailcheckError, config_error
from tailcheck.schemas.records import Promotion, Summary
from tailcheck.schemas.result import FORMAT, Night, Result
from tailcheck.sources.files import shown
from tailcheck.sources.remote import is_url, with_environment, without_environment
from tailcheck.store.folder import open_folder
from tailcheck.store.seal import DamagedError, sealed, verified
from tailcheck.text.wording import listed, quoted

# So that `git add` of a store takes the baseline, byte for byte, and leaves the runs.
_FOR_GIT = {".gitignore": b"/runs/\n/reports/\n/summaries/\n.*.tmp\n", ".gitattributes": b"* -text\n"}


class Store:
    def __init__(self, config: Config) -> None:
        self.name, self._location = config.name, config.store
        # Escaped, so that no name can reach outside the store.
        folder = re.sub(r"^\.", "%2E", quote(config.name, safe=" "))
        if len(folder) > 255 and not is_url(with_environment(config.store)):
            folder = f"{folder[:200]}-{hashlib.sha256(folder.encode()).hexdigest()[:12]}"
        self._folder = open_folder(config.store, folder)

    @property
    def root(self) -> str:
        return self._folder.root if is_url(self._folder.root) else str(Path(self._folder.root).resolve())

    def describe(self, name: str) -> str:
        return shown(without_environment(f"{self._folder.root}/{name}", self._location))

    def save(self, result: Result, document: bytes, page: str) -> None:
        """The run's own record comes last: until it appears, the run is not in the store."""
        record = sealed(document)
        summary = json.dumps(summarise(result, len(record)), separators=(",", ":")).encode()
        self._folder.write(report_of(result.run_id), page.encode())
        self._folder.write(f"summaries/{result.run_id}.json", sealed(summary))
        self._folder.write(f"runs/{result.run_id}.json", record)

    def run_sizes(self) -> dict[str, int]:
        """Run ids, oldest first, and the bytes of each record."""
        sizes = self._folder.sizes("runs")
        return {name.removesuffix(".json"): sizes[name] for name in sorted(sizes) if name.endswith(".json")}

    def run_ids(self) -> list[str]:
        return sorted(name.removesuffix(".json") for name in self._folder.names("runs") if name.endswith(".json"))

    def find_run(self, wanted: str | None) -> str:
        """The latest run, or the one whose id starts or ends so."""
        known = sorted({*self.run_sizes(), *(p.run_id for p in self.promotions() if isinstance(p, Promotion))})
        if not known:
            raise config_error(
                f"{self.name} has no saved run in {self.describe('')}.", "Run `tailcheck check` first."
            )
        found = [run for run in known if run.startswith(wanted) or run.endswith(wanted)] if wanted else known[-1:]
        if len(found) != 1:
            cause = f"could be {listed(found)}" if found else f"is no run of {self.name}"
            raise config_error(f"{quoted(wanted or '')} {cause}.", "`tailcheck history` lists the runs.")
        return found[0]

    def run(self, run_id: str) -> Result:
        [record] = self.records([f"runs/{run_id}.json"])
        if isinstance(record, DamagedError):
            raise record
        return Result.model_validate_json(record)

    def records(self, names: Sequence[str]) -> Iterator[bytes | DamagedError]:
        for name, record in zip(names, self._folder.read(names), strict=True):
            try:
                yield verified(name, record)
            except DamagedError as error:
                yield DamagedError(self.describe(name), error.message.removeprefix(f"{name} ")[:-1], error.remedy)

    def report(self, run_id: str) -> bytes | None:
        return self._folder.read([report_of(run_id)])[0]

    def promotions(self, last: int = 0) -> list[Promotion | DamagedError]:
        """Oldest first. The last one is the baseline, damaged or not."""
        return self._read_promotions(self._promotion_names()[-last:])

    def last_promotion(self) -> tuple[int, Promotion | DamagedError | None]:
        """Its number, which is 0 if there is none, and its record."""
        names = self._promotion_names()[-1:]
        return (int(names[0][:8]), self._read_promotions(names)[0]) if names else (0, None)

    def _read_promotions(self, names: list[str]) -> list[Promotion | DamagedError]:
        records = self.records([f"promotions/{name}" for name in names])
        return [
            Promotion.model_validate_json(record) if isinstance(record, bytes) else record for record in records
        ]

    def snapshot(self, promotion: Promotion, scratch: Path) -> Path:
        path, name = self._folder.fetch(promotion.snapshot, scratch), self.describe(promotion.snapshot)
        if not path.is_file():
            raise DamagedError(name, "is missing")
        if sha256_of(path) != promotion.snapshot_sha256:
            raise DamagedError(name, "is damaged: it does not match its checksum")
        return path

    def add_snapshot(self, run_id: str, rows: Path) -> dict[str, str]:
        name = f"baselines/{run_id}.{uuid.uuid4().hex[:8]}.parquet"
        for marker, content in _FOR_GIT.items():
            if self._folder.read([marker]) == [None]:
                self._folder.write(marker, content)
        self._folder.write(name, rows)
        return {"snapshot": name, "snapshot_sha256": sha256_of(rows)}

    def add_promotion(self, promotion: Promotion, after: int) -> bool:
        """Whether it became the baseline. It does not if another has followed promotion number `after`."""
        name = f"{after + 1:08}-promotion"
        if self.last_promotion()[0] != after:
            return False
        try:
            self._folder.create(f"promotions/{name}.json", sealed(promotion.model_dump_json().encode()))
        except FileExistsError:
            return False
        # If the record were lost without a trace, the baseline before it would silently come back.
        # The baseline has moved by now, so a failure here must not be reported as a run that did not finish.
        with suppress(OSError, TailcheckError):
            self._folder.write(f"witnesses/{name}", b"promoted")
        return True

    def _promotion_names(self) -> list[str]:
        witnessed = {f"{name}.json" for name in self._folder.sizes("witnesses")}
        names = witnessed | self._folder.sizes("promotions").keys()
        return sorted(name for name in names if re.fullmatch(r"\d{8}-[\w-]*\.json", name))


def report_of(run_id: str) -> str:
    return f"reports/{run_id}.html"


def sha256_of(path: Path) -> str:
    with path.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()


def summarise(result: Result, size: int) -> Summary:
    def subjects(status: str) -> list[str]:
        return [f"{check.id} {check.subject}".strip() for check in result.checks if check.status == status][:20]

    nights, settings = result.nights, result.config.get("data", {})
    is_dated = result.config.get("columns", {}).get("time") or "{date}" in str(settings.get("predictions"))
    labels, support = [entry.label for entry in result.classes], [entry.support for entry in result.classes]
    if is_dated and settings.get("window") in (None, "1d"):
        nights = {
            result.date: Night(labels=labels, hits=[entry.hits for entry in result.classes], support=support)
        }
    return {
        "nights": {str(day): night for day, night in nights.items()},
        "slips": {name: slip.model_dump(mode="json") for name, slip in result.slips.items()},
        "model": result.model,
        "overridden": result.overridden,
        "predictions": result.inputs["predictions"].digest if result.inputs else None,
        "format": FORMAT,
        "size": size,
        "run_id": result.run_id,
        "created": result.created.isoformat(),
        "date": result.date.isoformat(),
        "verdict": result.verdict,
        "tags": result.tags,
        "rows": result.rows,
        "macro_f1": result.scores.macro.f1 if result.scores else None,
        "failed": subjects("fail"),
        "waived": subjects("waived"),
        "labels": labels,
        "recall": [None if entry.recall is None else round(entry.recall, 6) for entry in result.classes],
        "support": support,
        "rare": [at for at, entry in enumerate(result.classes) if entry.rare],
    }
