"""The exceptions that tailcheck raises on purpose."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tailcheck.schemas.result import Result


class TailcheckError(Exception):
    """The base of them all."""


class InputError(TailcheckError):
    """The config, the call or a table is at fault. A run reports it as a failed check."""

    def __init__(self, check: str, message: str, remedy: str = "") -> None:
        super().__init__(check, message, remedy)
        self.check, self.message, self.remedy = check, message, remedy

    def __str__(self) -> str:
        return f"{self.message} {self.remedy}".strip()


class UnavailableError(TailcheckError):
    """A server did not answer. Nothing is known about the model, and trying again may help."""


class VerdictError(TailcheckError):
    """The run finished and did not pass."""

    def __init__(self, result: "Result") -> None:
        super().__init__(result)
        self.result = result

    def __str__(self) -> str:
        return self.result.explanation()


class BlockedError(VerdictError):
    """The model is at fault."""


class InvalidError(VerdictError):
    """The inputs are at fault."""


def config_error(message: str, remedy: str = "") -> InputError:
    return InputError("config.valid", message, remedy)
