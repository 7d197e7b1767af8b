"""tailcheck: the release gate for classifiers."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tailcheck.schemas.errors import (
    BlockedError,
    InputError,
    InvalidError,
    TailcheckError,
    UnavailableError,
    VerdictError,
)
from tailcheck.version import VERSION as __version__

if TYPE_CHECKING:
    from tailcheck.api import check, compare, history, promote, score
    from tailcheck.overview import status
    from tailcheck.schemas.result import Result

__all__ = [
    "BlockedError",
    "InputError",
    "InvalidError",
    "Result",
    "TailcheckError",
    "UnavailableError",
    "VerdictError",
    "__version__",
    "check",
    "compare",
    "history",
    "promote",
    "score",
    "status",
    "verify",
]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `tailcheck --help` and `tailcheck history` do not wait for polars.
    if name not in __all__:
        raise AttributeError(f"module 'tailcheck' has no attribute {name!r}")
    return getattr(import_module("tailcheck.overview" if name == "status" else "tailcheck.api"), name)


def __dir__() -> list[str]:
    return __all__
