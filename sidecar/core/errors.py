"""Errors, grouped by who can act on them. No message may hold a request's text."""

from typing import Literal

Location = tuple[str | int, ...]
Fault = Literal["schema", "usage", "too_long", "too_many"]
LONGEST_NAME_SHOWN = 200


class SetupError(Exception):
    """The options or the machine are wrong, and starting again would not help."""


class RequestError(Exception):
    """The caller must change the request."""

    def __init__(
        self, where: Location, problem: str, fault: Fault = "schema", status: int = 400
    ) -> None:
        self.where = tuple(_printable(part) if isinstance(part, str) else part for part in where)
        self.field = ".".join(map(str, self.where))
        self.problem, self.fault, self.status = problem, fault, status
        super().__init__(f"{self.field}: {problem}" if where else problem)

    def about(self, question: str | None) -> "RequestError":
        """Also names a question that `where` knows only by its index."""
        if not question:
            return self
        problem = f"{self.problem} (question {_printable(question)})"
        return RequestError(self.where, problem, self.fault, self.status)


class UnavailableError(Exception):
    """The request is fine but cannot be answered now. `retry_after` is set if waiting helps."""

    def __init__(self, message: str, retry_after: int | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class KeptLocalError(UnavailableError):
    """The text may not leave the machine, so a remote decider was not asked."""


def _printable(name: str) -> str:
    shown = name.encode(errors="backslashreplace").decode()
    return shown if len(shown) <= LONGEST_NAME_SHOWN else shown[:LONGEST_NAME_SHOWN] + "..."
