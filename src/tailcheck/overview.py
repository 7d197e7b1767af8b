"""Each model's latest verdict, from the stores alone."""

import datetime
from zoneinfo import ZoneInfo

from tailcheck.schemas.config import Config, duration
from tailcheck.schemas.config_file import ConfigLike, read_config
from tailcheck.schemas.errors import InputError, UnavailableError, config_error
from tailcheck.schemas.records import ModelStatus, Promotion
from tailcheck.schemas.result import EXIT_CODES, Result
from tailcheck.store.history import latest_summaries
from tailcheck.store.store import Store, report_of

TIME_TO_RUN = datetime.timedelta(hours=1)
NOTICE = datetime.timedelta(days=14)


def _status_of(config: ConfigLike, owners: dict[str, tuple[str, Config]]) -> ModelStatus:
    """`owners` has the first config that was seen for each store."""
    name = where = "The config" if isinstance(config, dict) else str(config)
    try:
        settings = read_config(config)
        name = settings.name
        first, other = owners.setdefault(Store(settings).root, (where, settings))
        if other.data.predictions != settings.data.predictions:
            raise config_error(
                f"{first} and {where} share one name and one store, so their runs are mixed.", "Set name in each."
            )
        return _status(settings, where)
    except (InputError, UnavailableError) as error:
        code = 2 if isinstance(error, InputError) else 3
        return ModelStatus(name=name, config=where, code=code, verdict="unreadable", reason=str(error))


def _status(config: Config, where: str) -> ModelStatus:
    store, now = Store(config), datetime.datetime.now(datetime.UTC)
    promotion = store.last_promotion()[1]
    known = ModelStatus(
        name=config.name,
        config=where,
        code=2,
        verdict="no run",
        reason=f"nothing in {store.describe('')}",
        baseline=f"{promotion.created:%Y-%m-%d}"
        if isinstance(promotion, Promotion)
        else "damaged"
        if promotion
        else None,
        waivers=[
            f"{' '.join(filter(None, [one.check, one.class_, one.slice]))} until {one.expires}"
            for one in config.waiver
            if now.date() <= one.expires <= now.date() + NOTICE
        ],
    )
    if (result := _latest(store, config)) is None:
        return known
    due = _next_due(config, result) if "schedule" in config.model_fields_set else now
    is_overdue = due + TIME_TO_RUN < now
    faults = [check for check in result.with_status("fail") if not check.judges_model]
    return known.replaced(
        code=2 if is_overdue else EXIT_CODES[result.verdict],
        verdict=result.verdict,
        reason=faults[0].message if faults else result.reasons(),
        run_id=result.run_id,
        created=result.created,
        overdue_since=due if is_overdue else None,
        report=store.describe(report_of(result.run_id)),
    )


def _latest(store: Store, config: Config) -> Result | None:
    """A rerun of a past day does not hide the verdict of a later one."""
    runs = store.run_ids()
    result = store.run(runs[-1]) if runs else None
    if result is not None and result.date < _day_of(result, config) - duration(config.data.lag or "0d"):
        # A run cannot stand for a day later than its own.
        days = {
            run: min(own["date"], own["created"][:10]) if own else ""
            for run, own in latest_summaries(store).items()
        }
        result = store.run(max(days, key=lambda run: (days[run], run)))
    return result


def _day_of(result: Result, config: Config) -> datetime.date:
    return result.created.astimezone(ZoneInfo(config.schedule.timezone)).date()


def _next_due(config: Config, result: Result) -> datetime.datetime:
    from tailcheck.flows.internals import cron_times

    zone, own_day = ZoneInfo(config.schedule.timezone), result.date + duration(config.data.lag or "0d")
    # Filling in the past does not stand for tonight's run.
    ran = min(result.created.astimezone(zone), datetime.datetime.combine(own_day, datetime.time.max, zone))
    return cron_times(config.schedule, ran, 1)[0]


def status(*configs: ConfigLike) -> list[ModelStatus]:
    """Worst first. Without a config, that of the working folder."""
    owners: dict[str, tuple[str, Config]] = {}
    models = [_status_of(config, owners) for config in configs or ["tailcheck.toml"]]
    return sorted(models, key=lambda one: (-one.code, one.name))
