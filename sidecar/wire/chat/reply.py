"""Reads a model's reply on its way to the client."""

import json
import re
from typing import Any

from sidecar.wire.chat import events
from sidecar.wire.chat.usage import Usage

LONGEST_EVENT = 16 << 20
_EVENT_END = re.compile(rb"\r?\n\r?\n")


class Reply:
    def __init__(self, hides_usage: bool) -> None:
        """`hides_usage` is for a stream whose counts only the router asked for."""
        self._hides_usage = hides_usage
        self._unfinished = b""
        self.usage = Usage()
        self.guessed_output = 0  # for replies that report nothing
        self.has_content = False
        self.error: int | None = None  # the status that an error inside it stands for
        self.stored_ids: set[str] = set()
        self.text: str | None = None  # of a whole reply that calls no tool

    def read_whole(self, content: bytes) -> None:
        reply = events.parse(content)
        self._note(reply)
        self.text, self.has_content = events.answer_text(reply), self.error is None
        self.guessed_output = len(self.text or content) // 4

    def read_chunk(self, chunk: bytes) -> bytes:
        """Returns what the client is to get: the events that the chunk completes."""
        data, passed, start = self._unfinished + chunk, [], 0
        for found in _EVENT_END.finditer(data, max(0, len(self._unfinished) - 3)):
            passed.append(self._read_event(data[start : found.end()]))
            start = found.end()
        self._unfinished = data[start:]
        if len(self._unfinished) > LONGEST_EVENT:
            passed.append(self.read_rest())
        return b"".join(passed)

    def read_rest(self) -> bytes:
        """Whatever the stream ends in without a blank line."""
        rest, self._unfinished = self._unfinished, b""
        if rest.lstrip().startswith(b"{"):  # a whole reply, although a stream was asked for
            self.read_whole(rest)
            return rest
        return self._read_event(rest)

    def _read_event(self, raw: bytes) -> bytes:
        lines = [line[5:] for line in raw.splitlines() if line.startswith(b"data:")]
        if not lines:  # a comment
            return raw
        event = events.parse(b"\n".join(lines))
        self._note(event)
        self.guessed_output += 1  # an event is about a token
        self.has_content = self.has_content or (not self.error and events.has_content(event))
        if not (self._hides_usage and events.at(event, "usage")):
            return raw
        del event["usage"]
        has_more = event.get("choices") or event.get("error")
        return f"data: {json.dumps(event)}\n\n".encode() if has_more else b""

    def _note(self, event: Any) -> None:
        self.usage.note(event)
        self.error = self.error or events.error_status(event)
        self.stored_ids.update(events.stored_ids(event))
