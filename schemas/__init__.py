"""The shape of the config, the records and the tables."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tailcheck.schemas.predictions import prediction_schema

__all__ = ["prediction_schema"]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `tailcheck --help` does not wait for pandera.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("tailcheck.schemas.predictions"), name)
