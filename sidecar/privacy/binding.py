"""What ties later requests to a private conversation, and not to others that resemble it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from sidecar.store.marks import Marks
from sidecar.wire.chat.reading import Reading

LONGEST_COMMONPLACE, LONGEST_PAIR = 60, 20  # bytes
_EVERYDAY = """
    a again ahead all and answer anything be better bit bug build but can carry change changes check
    code commit continue correct could did do does done else error errors explain failing fine
    finish fix for go going good got great happened have hello help here hi how i is it just keep
    know let let's lgtm look looks lot make me more morning much my next no not now of off ok okay
    on once one perfect please proceed push rest resume retry review right run s see ship shorter
    should show so sounds start step still stop summarize sure test tests thank thanks that that's
    the them then there this to try undo up very was we what where why with work worked works would
    wrong yes you your left tell
"""
EVERYDAY_WORDS = frozenset(_EVERYDAY.split())


@dataclass(frozen=True)
class Ties:
    """The digests by which a request can be recognised, each with where it stands."""

    conversation: str
    ids: list[bytes]  # the client's or a provider's names for the conversation
    openings: list[bytes]  # of the person's first turn, their first two, and so on
    messages: dict[bytes, str]
    to_force: list[bytes]  # those that no unrelated chat would share

    @property
    def everything(self) -> dict[bytes, str]:
        return dict.fromkeys((*self.ids, *self.openings), "") | self.messages


def ties(reading: Reading, ids: Sequence[str], marks: Marks) -> Ties:
    turns = ["\n".join(parts) for parts in reading.said_by("user")]
    openings: list[bytes] = []
    for turn in turns:
        before = openings[-1].hex() if openings else ""
        openings.append(marks.digest(f"\0turn {before} {turn}"))
    messages, distinctive = {}, []
    for passage in reading.passages:
        digest = marks.digest(passage.text)
        messages[digest] = passage.where
        if passage.own and not is_commonplace(passage.own):
            own = digest if passage.own == passage.text else marks.digest(passage.own)
            messages[own] = passage.where
            distinctive.append(own)
    named = [id_digest(name, marks) for name in ids]
    # Without an id, "hi" is all that tells this conversation from another, and it must do.
    opening = [] if named and all(map(is_commonplace, turns)) else openings[-1:]
    name = next(iter([*named, *openings, *messages]), marks.digest(""))[:6].hex()
    return Ties(name, named, openings, messages, [*named, *opening, *distinctive])


def id_digest(name: str, marks: Marks) -> bytes:
    return marks.digest(f"\0id {name}")


def is_commonplace(text: str) -> bool:
    """Such as "continue" or "run the tests again", which any conversation may hold."""
    size = len(text[: LONGEST_COMMONPLACE + 1].encode())
    if size > LONGEST_COMMONPLACE:
        return False
    words = re.findall(r"[^\s.,!?]+", text.lower())
    is_pair = len(words) <= 2 and size <= LONGEST_PAIR and all(map(str.isalpha, words))
    return size <= 2 or is_pair or EVERYDAY_WORDS.issuperset(words)
