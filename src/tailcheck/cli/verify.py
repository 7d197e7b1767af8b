"""`tailcheck verify`."""

from tailcheck.cli.app import Options
from tailcheck.store.release import verify
from tailcheck.text.wording import visible


def command(options: Options) -> int:
    verification = verify(options.model, config=options.config)
    print(visible(verification.message))
    return verification.code
