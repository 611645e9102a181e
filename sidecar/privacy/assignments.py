"""Whether `password = …` gives away a password, or is only code or prose that mentions one."""

import re

_NAME = (
    r"pass(?:word|wd|phrase|code|wort)|[_.-]pass|\bpass|pwd|contraseña|mot de passe|senha"
    r"|secret(?:[_-]?(?:access[_-]?)?key(?:_base)?)?|token|credentials?"
    r"|(?:api|access|private|account|auth|signing|encryption|master|license)[_ -]?key"
)
_SIGN = r"""\\?["'\]]{0,2}[ \t]{0,8}(?::=|=>|=|:|>| is:? )[ \t]{0,8}"""
# For RE2. Repeats are bounded, so that no match has to read far ahead.
PATTERN = rf"""(?i)(?:{_NAME}){_SIGN}(?:[bf]?\\?["'`][^"'`\n]{{4,80}}|[^\s"'`]{{4,80}})"""

_PARTS = re.compile(rf"""(?is)({_NAME})({_SIGN})(?:[bf]?\\?(["'`]))?(.*)""")
_PLACEHOLDER = re.compile(
    r"""(?ix) ^[$%<{\[(*.-] [{(\[<A-Z_a-z.*]{2} | \{\w*\} | %s | \.\.\. | x{4} | \*{3}
    | your|placeholder|redacted | ^(?:my)?[_-]?(?:pass(?:word|wd)?|secret|token|api[_-]?key)$
    | ^(?:none|null|true|false|string|required|optional|undefined|boolean|bytes)$"""
)
_CODE = re.compile(r"[A-Za-z_][\w.]*[(\[]|[A-Za-z_]+(?:\.[A-Za-z_]\w*)+$|[~.]?/|\w+://|[=>]")


def reveals_secret(match: str) -> bool:
    parts = _PARTS.match(match)
    if parts is None:  # case folding that RE2 and Python see differently
        return True
    name, sign, quote, value = parts.groups()
    value = value.rstrip("\\") if quote else value.partition("</")[0].rstrip("\\,;.)}]:")
    if len(value) < 4 or _PLACEHOLDER.search(value) or (not quote and _CODE.match(value)):
        return False
    has_digit, has_letter = any(map(str.isdigit, value)), any(map(str.isalpha, value))
    if not re.search(r"(?i)pass\w|_pass|pwd|contra|senha", name):
        # "token" and "key" name much else, so their value must look generated.
        return len(value) >= 10 and has_digit and has_letter and " " not in value
    if quote:
        return not value[0].isspace() and not value.endswith((":", ": ")) and value[0] not in ",)"
    if has_digit or re.search(r"\w[!@#$%^&*+]", value):
        return True
    # A bare word: believed in an environment file, or where it is too long for a type's name.
    if " is" in sign or re.search("(?i)pass|pwd|_", value):
        return False
    return (name.isupper() and sign == "=") or (
        ":" in sign and len(value) >= 8 and value[1:].islower()
    )
