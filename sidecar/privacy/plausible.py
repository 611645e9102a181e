"""Tells a pattern's real matches from placeholders, look-alikes and accidents."""

import re

from sidecar.privacy import checksums

NEAR = 120  # characters
MAIL_ENDINGS = frozenset(
    {"com", "org", "net", "edu", "gov", "mil", "int", "info", "biz", "name", "pro", "dev", "app"}
    | {"email", "mail", "online", "site", "tech", "xyz", "cloud", "shop", "law", "health"}
    | {"example", "test", "invalid"}
)
FILE_ENDINGS = frozenset({"py", "js", "ts", "md", "so", "gz", "rb"})
CARD_WORDS = r"card|visa|maestro|unionpay|\bpan\b|\bcc|karte|carte|tarjeta|cartão|карт|卡|カード"
_NUMBER_CUE = re.compile(
    rf"(?i){CARD_WORDS}|amex|\b(?:ssn|dni|nie|nif|nir|nino|insee|cpf|tax.?id)(?![a-z])"
    r"|social.?security|national.?(?:id|insurance)|sécu|fiscale|身份证"
)
_CODE = re.compile(r"\b0x|assert|\bdef |#define|>>> ")
_PAYMENT = re.compile(r"(?i)\b(?:refund|charged?|cvv|cvc|exp|expiry|expires|debit|credit|pay)\b")
_CREDIT = re.compile(
    r"(?i)author|maintainer|committer|copyright|\(c\)|©|-by:|contributed|written by"
)
_CREDITS_HEADING = re.compile(
    r"(?i)\b(?:authors|maintainers|contributors|developers|copyright|(?:maintained|written) by)\b"
)
_MAIL_HEADER = re.compile(r"(?im)^\W*(?:from|to|b?cc|reply-to)\W*:")


def real_url_password(match: str) -> bool:
    password = match.rpartition("@")[0].split(":", 2)[2]
    return not re.fullmatch(
        r"(?i)pass(word|wd)?|pwd?|[*x.]+|[$%<{\[].*[>}\])s]|\$[A-Z_]+", password
    )


def generated(match: str) -> bool:
    value = match.split()[-1]
    return any(map(str.isdigit, value)) or (value[1:] != value[1:].lower() and "_" not in value)


def is_no_accident(found: str, before: str, after: str) -> bool:
    """Tables and tests are full of numbers, and one in ten has a fitting check digit by chance."""
    if _NUMBER_CUE.search(before + found):
        return True
    is_part = re.search(r"\d[.-]$|[/_\\]$|[^=:\s]-$", before) or re.match(r"[.-]\d|[/_]", after)
    near = f"{before[-NEAR:]} {after[:NEAR]}"
    others = {number for number in re.findall(r"\d{7,}", near) if number not in found}
    return not (is_part or len(others) >= 2 or _CODE.search(near))


def is_about_paying(found: str, before: str, after: str) -> bool:
    return bool(_NUMBER_CUE.search(before) or _PAYMENT.search(before[-NEAR:] + after[:NEAR]))


def ends_in_a_card(match: str) -> bool:
    """The match may have run on into an expiry date, so each possible length is tried."""
    groups = re.split(r"[ -]", re.split(r"[^\d -]", match)[-1].strip(" -"))
    numbers = ("".join(groups[:count]) for count in range(1, len(groups) + 1))
    return any(12 <= len(number) <= 19 and checksums.luhn(number) for number in numbers)


def is_mailbox(match: str) -> bool:
    """`getty@tty1.service` and `x@self.weight` are not, and a robot's address is nobody's."""
    name, _, host = match.lower().partition("@")
    ending = host.rpartition(".")[2]
    is_domain = ending in MAIL_ENDINGS or (len(ending) == 2 and ending not in FILE_ENDINGS)
    is_nobody = re.fullmatch(r"git|no-?reply|user\w*|foo|bar|test\w*|you|name", name)
    return is_domain and not is_nobody and not re.search(r"noreply\.|openssh\.|libssh\.", host)


def is_no_credit(found: str, before: str, after: str) -> bool:
    """An author signs a commit or a package for all to see."""
    above = before.replace("\\n", "\n")
    if _CREDIT.search(above[-NEAR:].rpartition("\n")[2]):
        return False
    is_signed = above.endswith(" <") and after.startswith(">")
    return not (is_signed and _CREDITS_HEADING.search(above) and not _MAIL_HEADER.search(above))
