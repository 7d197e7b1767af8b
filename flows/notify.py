"""Tell the configured Prefect block about a run that did not pass."""

import datetime
import html
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from prefect import get_client
from prefect.blocks.core import Block
from prefect.client.schemas.objects import FlowRun, State
from prefect.logging.loggers import flow_run_logger
from prefect.settings import get_current_settings

from tailcheck.flows.server import HAS_UI
from tailcheck.schemas.config_file import DEFAULT_FILE, read_config
from tailcheck.schemas.errors import VerdictError
from tailcheck.schemas.result import Result
from tailcheck.text.secrets import masked
from tailcheck.text.wording import visible

_NOTIFY_LINE = re.compile(r"""^\W*?notify\s*=\s*["']([a-z0-9-]+/[a-z0-9-]+)["']""", re.MULTILINE)
# `tailcheck serve` tags each deployment with its block, for the night on which the config is gone or spoilt.
BLOCK_TAG = "notify="
# Set by `tailcheck serve`, whose runs are other processes and would leave its terminal silent.
ECHO = "TAILCHECK_ECHO_VERDICTS"


def echo(line: str) -> None:
    with suppress(OSError):
        if os.environ.get(ECHO):
            print(f"{datetime.datetime.now(datetime.UTC):%Y-%m-%d %H:%M} UTC {line}", flush=True)


def ui_address() -> str:
    settings = get_current_settings()
    return masked((settings.ui_url or str(settings.api.url).removesuffix("/").removesuffix("/api")).rstrip("/"))


def _block_name(flow_run: FlowRun) -> str | None:
    config = flow_run.parameters.get("config") or DEFAULT_FILE
    overrides = flow_run.parameters.get("overrides") or {}
    with suppress(Exception):
        return read_config(config, overrides).notify
    # A broken config is just what must be told, so look for the block's name in what is left of it.
    for settings in (overrides, config):
        if isinstance(settings, Mapping) and settings.get("notify"):
            return str(settings["notify"])
    with suppress(OSError, TypeError):
        lines = Path(config).read_text(encoding="utf-8-sig", errors="replace").splitlines()
        if found := _NOTIFY_LINE.search("\n".join(line for line in lines if not line.lstrip().startswith("#"))):
            return found[1]
    return next((tag.removeprefix(BLOCK_TAG) for tag in flow_run.tags if tag.startswith(BLOCK_TAG)), None)


def inert(text: str) -> str:
    """Chat and mail read tags, links and mentions out of text; a zero-width space leaves them as they look."""
    return re.sub(r"[<@]|\](?=\()", "\\g<0>\u200b", text)


async def notify_of(flow: Any, flow_run: FlowRun, state: State[Any]) -> None:
    """Prefect calls this once for a run: in the run's own process or, if that is gone, in its runner's."""
    error = state.data if isinstance(state.data, VerdictError) else getattr(state.data, "result", None)
    if isinstance(error, VerdictError):
        subject, reasons = error.result.headline(), _account_of(error.result)
    else:
        # A runner knows the run only as it was before it started, under a random name.
        with suppress(Exception):
            async with get_client() as client:
                flow_run = await client.read_flow_run(flow_run.id)
        subject, reasons = (
            visible(f"COULD NOT FINISH {flow_run.name}"),
            visible(masked(state.message or "It was cancelled.")),
        )
        echo(f"{subject}: {reasons}")
        reasons = f"{subject}\n{reasons}"
    if not (name := _block_name(flow_run)):
        return
    # A custom webhook carries the text as JSON data, for a program that must get it unchanged.
    safe = str if name.startswith("custom-webhook/") else inert
    body = safe(reasons) + (f"\n{ui_address()}/runs/flow-run/{flow_run.id}" if HAS_UI.get() else "")
    if name.startswith("sendgrid-email/"):
        body = html.escape(body).replace("\n", "<br>\n")
    cause = "there is no such block"
    try:
        block: Any = await Block.aload(name)
        cause = ""
        if name.startswith("custom-webhook/") and "{{" not in str(
            [block.url, block.params, block.json_data, block.form_data]
        ):
            block.json_data = block.json_data or (
                None if block.form_data else {"subject": "{{subject}}", "text": "{{body}}"}
            )
        with block.raise_on_failure():
            await getattr(block, "anotify", block.notify)(body, safe(subject))
    except Exception as failure:
        # The error's own text may hold the webhook's address, which is a secret.
        cause = cause if cause and isinstance(failure, ValueError) else type(failure).__name__
        flow_run_logger(flow_run).critical("The notification block %s was not told: %s.", name, cause)


def _account_of(result: Result) -> str:
    headline, *reasons = result.explanation().splitlines()
    about = "; ".join([f"Date: {result.date}", *(f"{key}={value}" for key, value in result.tags.items())])
    return "\n".join(
        [headline, visible(about), *reasons, *([f"Report: {result.report}"] if result.report else [])]
    )
