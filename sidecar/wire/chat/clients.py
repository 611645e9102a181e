"""Tells what a person typed from what their client put around it."""

import re
from collections.abc import Mapping
from typing import Any

ID_HEADERS = (
    *("x-claude-code-session-id", "session-id", "session_id"),
    *("x-opencode-session-id", "x-session-id", "x-conversation-id"),
)
LONGEST_ID = 256

# Claude Code, Codex and opencode wrap their own notes in these.
_TAGS = (
    r"system-reminder|environment_(?:context|details)|user_instructions|skills?_instructions"
    r"|local-command-(?:caveat|stdout|stderr)|command-(?:name|message)|ide_\w{1,30}"
    r"|turn_aborted|user_shell_command|task-notification"
)
_OPENING = re.compile(f"<({_TAGS})>")
# How whole messages of Codex and aider begin.
_NOTES = (
    *("# AGENTS.md instructions", "I have *added these files", "I am not sharing"),
    *("Here are summaries of some files", "Here are some READ ONLY", "Don't try and edit any"),
    *("Ok, any changes I propose", "Ok, I won't try and edit", "Ok, I will use these files"),
    *("Ok, based on your requests", "I committed the changes with", "Generate a title for this"),
)
# aider's examples pose as a conversation that ends with this, and its rules follow the request.
END_OF_EXAMPLES = "I switched to a new code base."
_RULES = re.compile(
    r"\n\n(?:To suggest changes to a file you MUST|# \*SEARCH/REPLACE block\* Rules"
    r"|# File editing rules)"
)


def own_text(text: str) -> str:
    """The text less the client's notes. Those are still forwarded, and checked for privacy."""
    if text.startswith(_NOTES):
        return ""
    kept, place, unclosed = [], 0, set()
    for opening in _OPENING.finditer(text):
        if opening.start() < place or opening[1] in unclosed:
            continue
        closing = f"</{opening[1]}>"
        if (end := text.find(closing, opening.end())) < 0:
            unclosed.add(opening[1])
            continue
        kept.append(text[place : opening.start()])
        place = end + len(closing)
    return _RULES.split("".join([*kept, text[place:]]), maxsplit=1)[0].strip()


def conversation_id(headers: Mapping[str, str], body: dict[str, Any]) -> str | None:
    """The client's own name for the conversation, if it sends one."""
    given: list[object] = [headers.get(name) for name in ID_HEADERS]
    if "input" in body:  # elsewhere, this key is often shared by all of a program's chats
        given.append(body.get("prompt_cache_key"))
    metadata = body.get("metadata")
    user = metadata.get("user_id") if isinstance(metadata, dict) else None
    if isinstance(user, str) and (found := re.search(r'session(?:_id": ?"|_)([\w-]{36})', user)):
        given.append(found[1])  # Claude Code's, where a proxy has dropped its header
    return next((each[:LONGEST_ID] for each in given if each and isinstance(each, str)), None)
