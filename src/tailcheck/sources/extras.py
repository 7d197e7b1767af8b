"""Libraries that only some users need."""

from importlib.util import find_spec

from tailcheck.schemas.errors import config_error


def require(module: str, extra: str, purpose: str) -> None:
    if find_spec(module) is None:
        raise config_error(
            f"{purpose} needs the {extra} extra.", f'In a clone of tailcheck, run: pip install ".[{extra}]"'
        )
