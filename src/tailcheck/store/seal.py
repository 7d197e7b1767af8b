"""A record is JSON whose first field is the checksum of the rest, so that any damage shows."""

import hashlib
import re

from tailcheck.schemas.errors import InputError
from tailcheck.schemas.result import FORMAT

_START, _BODY = b'{"sha256":"', len(b'{"sha256":"') + 64 + len(b'",')
_FORMAT = re.compile(rb'"format"\s*:\s*(\d+)')


class DamagedError(InputError):
    """A record that must not be trusted."""

    def __init__(self, name: str, cause: str, remedy: str = "Restore it from a backup.") -> None:
        super().__init__("store.intact", f"{name} {cause}.", remedy)


def sealed(document: bytes) -> bytes:
    body = document[1:]
    return _START + hashlib.sha256(body).hexdigest().encode() + b'",' + body


def verified(name: str, record: bytes | None) -> bytes:
    if record is None:
        raise DamagedError(name, "is missing")
    if (found := _FORMAT.search(record, 0, 256)) and int(found[1]) > FORMAT:
        cause = f"is in format {int(found[1])}, newer than the format {FORMAT} of this tailcheck"
        raise DamagedError(name, cause, "Upgrade tailcheck.")
    if hashlib.sha256(record[_BODY:]).hexdigest().encode() != record[len(_START) : _BODY - 2]:
        raise DamagedError(name, "is damaged: it does not match its checksum")
    if not record.startswith(_START) or record[_BODY - 2 : _BODY] != b'",':
        raise DamagedError(name, "is damaged: it is not JSON")
    return record
