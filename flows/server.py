"""A Prefect API to run against: the configured one, or else a server of our own on loopback."""

import logging
import os
import socket
import ssl
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from contextvars import ContextVar, copy_context

import certifi
import httpx
from filelock import FileLock, Timeout
from prefect import get_client
from prefect.settings import PREFECT_API_URL, PREFECT_UI_URL, get_current_settings, temporary_settings

from tailcheck.flows.internals import send_what_is_queued
from tailcheck.flows.reports import ADDRESSES
from tailcheck.run.server_process import SERVE_ADDRESS, TEMPORARY, start, waiting
from tailcheck.schemas.errors import UnavailableError
from tailcheck.store.folder import write_whole
from tailcheck.text.secrets import masked

HAS_UI = ContextVar("has_ui", default=True)
SECONDS_TO_ANSWER = 4
SECONDS_TO_BE_GONE = 6
SECONDS_TO_START = 600


@contextmanager
def prefect_api(on_lost: Callable[[UnavailableError], None], ui_port: int | None = None) -> Iterator[bool]:
    """Gives whether the server is our own. With `ui_port` that one has the UI and the scheduler too."""
    url = get_current_settings().api.url
    served = None if url or ui_port else _running_serve()
    if (url or served) and waiting:
        waiting.pop().stop(0)
    if url:
        _confirm_reachable(url)
        with _watching(url, on_lost):
            yield False
        return
    # A proxy cannot reach a server on this machine's loopback.
    direct = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
    if direct != "*":
        os.environ["no_proxy"] = f"{direct},127.0.0.1" if direct else "127.0.0.1"
    HAS_UI.set(bool(served or ui_port))
    with (
        nullcontext(served) if served else own_server(ui_port) as address,
        _announced(address if ui_port else None),
    ):
        # A temporary server has no UI; its runs show in one that is started later on the usual port.
        ui = address if HAS_UI.get() else "http://127.0.0.1:4200"
        with (
            temporary_settings({PREFECT_API_URL: f"{address}/api", PREFECT_UI_URL: ui}),
            _watching(f"{address}/api", on_lost),
        ):
            try:
                yield not served
            finally:
                send_what_is_queued()


@contextmanager
def _announced(address: str | None) -> Iterator[None]:
    """The address counts only while its lock is held, so a `serve` that was killed misleads nobody."""
    home = get_current_settings().home
    with ExitStack() as held:
        with suppress(Timeout):
            if address:
                held.enter_context(FileLock(home / "tailcheck-serve.lock", timeout=1))
                write_whole(home / SERVE_ADDRESS, f"{address}\n{os.environ.get(ADDRESSES, '{}')}".encode())
                held.callback((home / SERVE_ADDRESS).unlink, missing_ok=True)
        yield


def _running_serve() -> str | None:
    home = get_current_settings().home
    with suppress(OSError):
        address, _, reports = (home / SERVE_ADDRESS).read_text().partition("\n")
        try:
            with FileLock(home / "tailcheck-serve.lock", timeout=0):
                return None
        except Timeout:
            os.environ[ADDRESSES] = reports
            return address
    return None


@contextmanager
def _watching(url: str, on_lost: Callable[[UnavailableError], None]) -> Iterator[None]:
    """Prefect's client tries a dead server for minutes, deaf to signals, so a thread tells the caller."""
    done, api = threading.Event(), get_current_settings().api
    trusted = not api.tls_insecure_skip_verify and ssl.create_default_context(
        cafile=api.ssl_cert_file or certifi.where()
    )
    client = httpx.Client(timeout=3, verify=trusted if url.startswith("https") else False)

    def watch() -> None:
        answered, is_told = time.monotonic(), False
        while not done.wait(1):
            try:
                # Any answer will do, and a slow one too: only a connection that fails counts.
                client.get(f"{url.rstrip('/')}/health")
            except (httpx.ConnectError, httpx.ConnectTimeout):
                if time.monotonic() - answered > SECONDS_TO_BE_GONE and not (is_told or done.is_set()):
                    is_told = True
                    on_lost(UnavailableError(f"The Prefect server at {masked(url)} has stopped answering."))
                continue
            except httpx.HTTPError:
                pass
            answered, is_told = time.monotonic(), False

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        done.set()


def _confirm_reachable(url: str) -> None:
    outcome: list[Exception | None] = []
    # Made before the clock starts, because on a busy machine that alone takes seconds.
    client = get_client(sync_client=True)

    def ask() -> None:
        try:
            with client:
                client.hello()
            outcome.append(None)
        except Exception as error:
            outcome.append(error)

    # In a thread, because Prefect's client retries for minutes against a host that never answers.
    asking = threading.Thread(target=copy_context().run, args=[ask], daemon=True)
    asking.start()
    asking.join(SECONDS_TO_ANSWER)
    if outcome != [None]:
        cause = str(outcome[0]).partition("\n")[0] if outcome else "no answer in time"
        remedy = "Check PREFECT_API_URL and its credentials, or check without Prefect: --no-prefect."
        raise UnavailableError(masked(f"The Prefect API at {url} cannot be reached ({cause}). {remedy}"))


def _free_port(wanted: int) -> int:
    try:
        with socket.create_server(("127.0.0.1", wanted)) as listener:
            return int(listener.getsockname()[1])
    except (OSError, OverflowError):
        remedy = f"Choose another with --port or, if Prefect is there, set PREFECT_API_URL=http://127.0.0.1:{wanted}/api."
        raise UnavailableError(f"Port {wanted} is not free. {remedy}") from None


@contextmanager
def own_server(ui_port: int | None) -> Iterator[str]:
    settings = get_current_settings()
    settings.home.mkdir(parents=True, exist_ok=True)
    logging.getLogger("tailcheck.progress").info("Starting Prefect's server (--no-prefect needs none)")
    # Servers that start together on a fresh home race to create its database.
    with FileLock(settings.home / "tailcheck-start.lock") as turn:
        port = _free_port(ui_port or 0)
        address = f"http://127.0.0.1:{port}"
        mode = TEMPORARY
        if ui_port:
            # The UI is unpacked at the start, by default among Prefect's own files, which may be read-only.
            unpacked = settings.server.ui.static_directory or settings.home / "ui"
            mode = {"PREFECT_SERVER_UI_API_URL": f"{address}/api", "PREFECT_UI_STATIC_DIRECTORY": str(unpacked)}
        server = waiting.pop() if waiting else start(settings.to_environment_variables(exclude_unset=True), mode)
        try:
            with suppress(BrokenPipeError):
                server.listen(port)
            if not _comes_up(server.process, address):
                server.log.seek(0)
                cause = server.log.read().strip().rpartition("\n")[2]
                raise UnavailableError(f"Prefect's server did not start: {cause} --no-prefect needs none.")
            turn.release()
            yield address
        finally:
            server.stop(60)


def _comes_up(server: subprocess.Popen[bytes], address: str) -> bool:
    deadline = time.monotonic() + SECONDS_TO_START
    with httpx.Client(trust_env=False) as client:
        while server.poll() is None and time.monotonic() < deadline:
            try:
                if client.get(f"{address}/api/health").is_success:
                    return True
            except httpx.TransportError:
                pass
            time.sleep(0.03)
    return False
