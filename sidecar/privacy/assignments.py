"""Whether `password = …` gives away a password, or is only code, prose or a form's label."""

import re

_PASSWORD = (
    r"pass(?:word|wd|phrase|code|wort)|[_.-]pass|\bpass|pwd|kennwort|contrase[ñn]a|mot de passe"
    r"|senha|palavra-passe|wachtwoord|has[łl]o|heslo|l[öo]senord|adgangskode|passord|salasana"
    r"|jelszó|[şs]ifre|parola|kata sandi|mật khẩu|пароль|κωδικός|密码|密碼|口令|パスワード|暗証番号"
    r"|비밀번호|암호|كلمة (?:المرور|السر)|סיסמה|पासवर्ड|รหัสผ่าน"
)
_KEY = (
    r"secret(?:[_-]?(?:access[_-]?)?key(?:_base)?)?|token|credentials?|密钥|令牌|токен"
    r"|(?:api|access|private|account|auth|signing|encryption|master|license)[_ -]?key"
)
_PAGING = r"(?:page|next|prev|previous|continuation|cursor|sync|paging|pagination|resume|delta)"
_NAME = rf"{_PAGING}[_ -]?token|{_PASSWORD}|{_KEY}"
_IS = r"(?: (?:is|ist|est|es|é|è|lautet):? |[是为為は]:?|[는은] )"
_GAP = "[ \t\u00a0\u202f\u3000]{0,8}"
_SIGN = rf"""\\?["'\]*`]{{0,2}}{_GAP}(?::=|=>|=|:(?:\*\* )?|>|：|＝|{_IS}){_GAP}"""
_QUOTE = r"""["'`「“«]"""
_VALUE = rf"""(?:[bf]?\\?{_QUOTE}[^"'`」”»\n]{{4,80}}|[^\s"'`，。、；]{{4,80}})"""
# The name in one field and the value in the next: XML, YAML, JSON, plists and the like.
_THEN_VALUE = r"""(?:\W{1,40}(?:(?:name|key)\W{1,20})?(?:value|val|string|default)\\?["']?)"""
_FIELD_SIGN = rf"{_THEN_VALUE}[ \t]{{0,8}}[=:>][ \t]{{0,8}}"
# Neighbours in a call, a table's row or a line of words. Only a generated value is believed.
_BESIDE = r"""(?:\\?["'][ ]?,[ ]?|\*{0,2} ?\| ?|[\t, ])"""

# For RE2. Repeats are bounded, so that no match has to read far ahead.
PATTERN = rf"(?i)(?:{_NAME})(?:{_SIGN}){_VALUE}"
IN_TWO_FIELDS = rf"(?i)(?:{_NAME})(?:{_FIELD_SIGN}){_VALUE}"
SIDE_BY_SIDE = rf"(?i)(?:{_NAME})(?:{_BESIDE}){_VALUE}"
VALUE_FIRST = (
    rf"""(?i)value\\?["']? ?[=:] ?\\?["']?[^"'\n]{{4,80}}[^\w{{}}<>-]{{1,20}}(?:name|key)\\?["']?"""
    rf""" ?[=:] ?\\?["']?[\w.:-]{{0,40}}(?:{_NAME})\b"""
)

_PARTS = {
    sign: re.compile(rf"(?is)({_NAME})({sign})(?:[bf]?\\?({_QUOTE}))?(.*)")
    for sign in (_SIGN, _FIELD_SIGN, _BESIDE)
}
_VALUE_FIRST = re.compile(rf"""(?is)value\W*?[=:] ?\\?["']?([^"'\n]+).*?({_NAME})$""")
_PLACEHOLDER = re.compile(
    r"""(?ix) ^[$%<{\[(*.-] [{(\[<A-Z_a-z.*]{2} | \{\w*\} | %s | \.\.\. | x{4} | \*{3}
    | your|placeholder|redacted | ^(?:my)?[_-]?(?:pass(?:word|wd)?|secret|token|api[_-]?key)$
    | ^(?:\\+x[0-9a-f]{2}){1,3}$ | ^\[\^?\\  # a protocol's constant; a pattern's character class
    | ^[~^]?\d{1,2}\.\d{1,2}\.\d{1,2}$  # the version of a package with such a name
    | ^(?:none|null|true|false|string|required|optional|undefined|boolean|bytes)$"""
)
_CODE = re.compile(r"[A-Za-z_][\w.]*[(\[]|[A-Za-z_]+(?:\.[A-Za-z_]\w*)+$|[~.]?/|\w+://|[=>]")
_IS_PASSWORD = re.compile(rf"(?i)(?:{_PASSWORD})$")
# The word itself in any language, or what stands beside it on a form.
_LABEL = re.compile(
    rf"(?i)(?:^|[^a-z_-])(?:{_PASSWORD})(?:$|[^a-z_-])"
    r"|^(?:remember(?:[ -]me)?|submit|(?:log|sign)[ -]?(?:in|on|up)|forgot(?:ten)?|confirm"
    r"|cancel|continue|register|user[ -]?name|e-?mail|show|hide|reset|checkbox|confirmation)\W*$"
)
_GENERATED = re.compile(r"(?=.*\d)(?=.*[a-z])(?=.*[A-Z!@#$%^&*])[!-~]{8,}")


def reveals_secret(match: str) -> bool:
    return _judge(_PARTS[_SIGN].match(match))


def reveals_in_two_fields(match: str) -> bool:
    return _judge(_PARTS[_FIELD_SIGN].match(match))


def reveals_side_by_side(match: str) -> bool:
    parts = _PARTS[_BESIDE].match(match)
    if parts is None or parts[1].lower() == "pass":
        return False
    value = parts[4].rstrip("\\,;.)|")
    has_room = len(value) >= (8 if _IS_PASSWORD.search(parts[1]) else 20)
    is_plain = not re.search(r"[()\[\]{}<>=/\\,:]", value)
    return has_room and is_plain and bool(_GENERATED.fullmatch(value)) and _judge(parts)


def reveals_value_first(match: str) -> bool:
    parts = _VALUE_FIRST.match(match)
    return parts is None or _is_secret(parts[2], "=", parts[1].rstrip("\\ "), quoted=True)


def _judge(parts: re.Match[str] | None) -> bool:
    if parts is None:  # case folding that RE2 and Python see differently
        return True
    name, sign, quote, value = parts.groups()
    if quote:
        return _is_secret(name, sign, value.rstrip("\\"), quoted=True)
    is_next_label = value.endswith((":", "：")) and value[:-1].isalpha()
    bare = value.partition("</")[0].rstrip("\\,;.)}]:")
    return not is_next_label and _is_secret(name, sign, bare, quoted=False)


def _is_secret(name: str, sign: str, value: str, quoted: bool) -> bool:
    if len(value) < 4 or _PLACEHOLDER.search(value) or (not quoted and _CODE.match(value)):
        return False
    has_digit = any(map(str.isdigit, value))
    if re.match(f"(?i){_PAGING}", name):
        return False
    if not _IS_PASSWORD.search(name) or name.lower() == "pass":
        # "token" and "key" name much else, so their value must look generated.
        word = value if quoted else re.split(r"[,;(){}]", value)[0]  # minified code has no spaces
        return bool(re.fullmatch(r"(?=.*\d)(?=.*[A-Za-z])[!-~]{10,}", word))
    if not has_digit and _LABEL.search(value):
        return False
    if quoted:
        return not value[0].isspace() and not value.endswith((":", ": ")) and value[0] not in ",)"
    if not value[:4].isascii():  # where words have no spaces, the sentence simply goes on
        return has_digit and value[0] < "\u2e80"
    if has_digit or re.search(r"\w[!@#$%^&*+]", value):
        return True
    # A bare word: believed in an environment file, or where it is too long for a type's name.
    if re.search(_IS, sign) or re.search("(?i)pass|pwd|_", value):
        return False
    return (name.isupper() and sign == "=") or (
        bool({":", "："} & set(sign)) and len(value) >= 8 and value[1:].islower()
    )
