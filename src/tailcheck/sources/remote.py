"""Object stores and other URLs, and the secrets that reach them."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any
from urllib.parse import unquote

from tailcheck.schemas.errors import InputError, TailcheckError, UnavailableError, config_error
from tailcheck.sources.extras import require
from tailcheck.text.secrets import masked

_VARIABLE = re.compile(r"\$\{(\w+)\}")
_UNCACHED = {"use_listings_cache": False, "skip_instance_cache": True}


def is_url(location: str) -> bool:
    return "://" in location


def with_environment(text: str) -> str:
    for name in _VARIABLE.findall(text):
        if not os.environ.get(name):
            raise config_error(f"The environment variable {name} is not set.", f"Set it for {masked(text)}.")
    return _VARIABLE.sub(lambda found: os.environ[found[1]], text)


def without_environment(text: str, configured: str) -> str:
    """The text with the variables of `configured` put back in place of their values."""
    for name in _VARIABLE.findall(configured):
        text = text.replace(os.environ[name].rstrip("/") or "/", f"${{{name}}}")
    return text


def scrubbed(error: BaseException, configured: str) -> str:
    """A library's error on one line, without what the environment or the URL holds in secret."""
    text = str(error).strip().partition("\n")[0] or type(error).__name__
    passwords = re.findall(r"://[^:/@]*:(.+)@", with_environment(configured))
    # A password with a bare @ in it is misparsed, and its pieces come back as a host name.
    pieces = [piece for password in passwords for piece in (password, unquote(password), *password.split("@"))]
    for secret in filter(None, [*(os.environ[name] for name in _VARIABLE.findall(configured)), *pieces]):
        text = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", "***", text)
    return masked(text).rstrip(".")


def file_system(url: str) -> tuple[Any, str]:
    """The fsspec file system for a URL, and the path within it."""
    import fsspec

    if url.startswith(("s3://", "s3a://")):
        require("s3fs", "s3", "S3 storage")
        settings = frozenset(item for item in os.environ.items() if item[0].startswith("AWS_"))
        return _s3(settings, os.getpid()), url.partition("://")[2].rstrip("/")
    try:
        system, path = fsspec.core.url_to_fs(url, **_UNCACHED)
    except (ImportError, ValueError) as error:
        remedy = 'A database is written as { url = "…", query = "…" }.'
        raise config_error(f"{masked(url)} cannot be opened: {error}.", remedy) from None
    return system, path


@lru_cache(1)
def _s3(settings: frozenset[tuple[str, str]], process: int) -> Any:
    """A client takes longer to make than a small file to fetch, so it lasts while its arguments stay the same."""
    import fsspec

    patience = {"connect_timeout": 5, "retries": {"total_max_attempts": 1}}
    return fsspec.filesystem("s3", config_kwargs=patience, **_UNCACHED)


def remote_failure(configured: str, error: BaseException) -> TailcheckError:
    """Tell a refusal, which is an answer about the input, from an outage, which is not."""
    cause = scrubbed(error, configured)
    if isinstance(error, FileNotFoundError | PermissionError) or "Credentials" in type(error).__name__:
        remedy = "Check the address, and the credentials in the environment."
        return InputError("table.readable", f"{masked(configured)} cannot be read: {cause}.", remedy)
    return UnavailableError(f"{masked(configured)} did not answer: {cause}.")


@contextmanager
def reaching(configured: str) -> Iterator[None]:
    try:
        yield
    except TailcheckError:
        raise
    except Exception as error:
        raise remote_failure(configured, error) from None
