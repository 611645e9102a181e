"""The one function that says whether text is private, from whatever was found in it."""

from dataclasses import dataclass

PRIVATE_AT = 0.5


@dataclass(frozen=True)
class Verdict:
    private: bool
    reason: str = ""  # a kind of finding, never the text
    where: str = ""  # which message or field
    conversation: str = ""  # its name for `forget`

    @property
    def explained(self) -> str:
        return f"{self.reason}, in {self.where}" if self.where else self.reason

    @property
    def private_because(self) -> str:
        """As a decision request carries it: empty only if the text is not private."""
        return (self.reason or "it is private") if self.private else ""


def verdict(
    *,
    forced: bool = False,
    marked: bool = False,
    rule: str | None = None,
    unreadable: bool = False,
    out_of_time: bool = False,
    probability: float | None = 0.0,
    where: str = "",
) -> Verdict:
    """`probability` is the decision model's, or None if it was asked and gave none."""
    reasons = (
        (forced, "you marked it private"),
        (marked, "it carries a message already found private"),
        (rule, f"it holds {rule}"),
        (unreadable, "it has an attachment that cannot be read"),
        (out_of_time, "the privacy check ran out of time"),
        (probability is None, "the decision model could not check it"),
        (not (probability or 0) < PRIVATE_AT, "the decision model found private data"),  # or NaN
    )
    return next(
        (Verdict(True, reason, where) for holds, reason in reasons if holds), Verdict(False)
    )
