"""Patterns of secrets and personal data."""

import re
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from sidecar.core.patterns import compiled
from sidecar.privacy import assignments, checksums, plausible

PROVIDER_KEYS = (
    r"(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}\b",  # AWS
    r"sk-(?:ant|proj|or|svcacct|admin|live|test)-[\w-]{10}|sk-[\w-]{0,8}[A-Za-z0-9]{16}",
    r"gh[pousr]_[A-Za-z0-9]{16}|github_pat_\w{20}|gl(?:pat|rt|dt|ptt)-[\w-]{16}",
    r"xox[abeprs]-[\w-]{10}|xapp-\d-[\w-]{10}|hooks\.slack\.com/services/T\w+/B\w+/\w{16}",
    r"[sr]k_(?:live|test)_[A-Za-z0-9]{10}|whsec_[A-Za-z0-9]{16}",  # Stripe
    r"AIza[\w-]{30}|ya29\.[\w-]{20}|GOCSPX-[\w-]{20}",  # Google
    r"(?:hf|npm|gsk|r8|sbp|shpat|shpss|dop_v1|doo_v1|lin_api|ntn|secret|glsa|nvapi)_[A-Za-z0-9]{30}",
    r"(?:xai|pplx|tvly|key)-[A-Za-z0-9]{30}|nvapi-[\w-]{30}|pypi-Ag[\w-]{30}|dckr_pat_[\w-]{20}",
    r"SG\.[\w-]{16,32}\.[\w-]{20}|SK[0-9a-f]{32}\b|dapi[0-9a-f]{32}|hv[sb]\.[\w-]{24}",
    r"sq0(?:atp|csp)-[\w-]{20}|ATATT3[\w-]{20}|PMAK-[0-9a-f]{24}|tskey-[\w-]{20}|[0-9a-f]{32}-us\d",
    r"\d{8,10}:AA[\w-]{30}|discord(?:app)?\.com/api/webhooks/\d+/[\w-]{30}",
)
_GAP = r"[^\n\d]{0,20}"
AROUND = 300  # bytes to each side of a match that may speak for it or against it


@dataclass(frozen=True)
class Rule:
    name: str
    pattern: str
    confirm: Callable[[str], bool] | None = None
    distinct: int = 1  # different matches that it takes
    fits: Callable[[str, str, str], bool] | None = None  # given the text before and after too

    def accepts(self, found: str, data: bytes, start: int, end: int) -> bool:
        if self.confirm and not self.confirm(found):
            return False
        sides = data[max(0, start - AROUND) : start], data[end : end + AROUND]
        return not self.fits or self.fits(found, *(side.decode(errors="ignore") for side in sides))


BUILT_IN = (
    Rule("a provider's key", r"(?:\b|\\n|_)(?:" + "|".join(PROVIDER_KEYS) + ")"),
    Rule(
        "a private key", r"BEGIN [A-Z0-9 ]{0,24}PRIVATE KEY|PuTTY-User-Key-File-|AGE-SECRET-KEY-1"
    ),
    Rule("a JWT", r"eyJ[\w-]{8,}\.eyJ[\w-]{4}"),
    Rule(
        "a password in a URL",
        r"://[^\s:/@]{0,64}:[^\s/@]{1,128}@[\w\[]",
        plausible.real_url_password,
    ),
    Rule("a password or token", assignments.PATTERN, assignments.reveals_secret),
    Rule("a password or token", assignments.IN_TWO_FIELDS, assignments.reveals_in_two_fields),
    Rule("a password or token", assignments.VALUE_FIRST, assignments.reveals_value_first),
    Rule("a password or token", assignments.SIDE_BY_SIDE, assignments.reveals_side_by_side),
    Rule(
        "an authorization header",
        r"(?i:bearer|authorization\W{1,5}(?:basic|token)) [\w.~+/=-]{16,64}",
        plausible.generated,
    ),
    Rule(
        "a password in a command",
        r"mysql\w* [^\n]{0,80} -p['\"]?[^\s$<'\"]{5}"
        r"|curl [^\n]{0,200}(?:-u|--user) ['\"]?\w+:[^\s$<]{6}"
        r"|(?:sshpass -p|--password|IDENTIFIED BY|WITH PASSWORD) ['\"]?[A-Za-z]*\d[^\s]{2}",
    ),
    Rule(
        "a card number",
        r"(?:^|[^\w.]|\D\.)(?:(?:4\d|5[1-5]|2[2-7]|6[0245]|35)\d\d(?:[ -]?\d{4}){3}"
        r"|3[04678]\d\d[ -]?\d{6}[ -]?\d{4,5})\b",
        checksums.luhn,
        fits=plausible.is_no_accident,
    ),
    # The rarer lengths are also those of timestamps and ids, so they need a word or the grouping.
    Rule(
        "a card number",
        rf"(?i:{plausible.CARD_WORDS})[^\n\d]{{0,40}}[2-6](?:[ -]?\d){{11,18}}\b",
        plausible.ends_in_a_card,
    ),
    Rule(
        "a card number",
        r"\b[3-6]\d{3}(?:[ -]\d{4}){3}[ -]\d{1,3}\b",
        checksums.luhn,
        fits=plausible.is_no_accident,
    ),
    Rule(
        "a card number",
        r"(?:^|[^\w.])(?:4\d{12}|(?:4\d|5[0678]|6\d|35)\d{15,17})\b",
        checksums.luhn,
        fits=plausible.is_about_paying,
    ),
    Rule(
        "an IBAN",
        r"\b(?:[A-Z]{2}\d\d(?:[ -]?[A-Z0-9]{4}){2,7}(?:[ -]?[A-Z0-9]{1,4})?"
        r"|(?:gb|de|fr|es|it|nl|be|ch|at|pt|pl|ie)\d\d(?: ?[a-z0-9]{4}){2,7}(?: ?\d{1,3})?)\b",
        checksums.iban,
    ),
    Rule(
        "a national id",
        r"\b\d{3}-\d\d-\d{4}\b"  # US
        r"|\b[A-CEGHJ-PR-TW-Z]{2} ?\d\d ?\d\d ?\d\d ?[A-D]\b"  # UK
        r"|\b[A-Z]{6}\d\d[A-EHLMPR-T]\d\d[A-Z]\d{3}[A-Z]\b"  # Italy
        r"|\b\d{3}\.\d{3}\.\d{3}-\d\d\b",  # Brazil
        lambda match: not re.fullmatch(r"[0-9A-F]{9}", match),  # UK's shape fits some hex
        fits=plausible.is_no_accident,
    ),
    Rule(
        "a national id",
        r"(?:\b(?:SIN|BSN|CPF|NHS|PESEL|TFN)|(?i:\bssn|social security|aadhaar|steuer-?id"
        rf"|national id|personnummer|passport (?:no|number)))\b{_GAP}\d[\d -]{{6}}\d",
    ),
    Rule(
        "a national id",
        r"\b[\dXYZ]\d{7}-?[A-Z]\b",
        checksums.spanish_dni,
        fits=plausible.is_no_accident,
    ),
    Rule(
        "a national id",
        r"\b[12] ?\d\d ?[01]\d ?\d\d ?\d{3} ?\d{3} ?\d\d\b",
        checksums.french_nir,
        fits=plausible.is_no_accident,
    ),
    Rule(
        "a national id",
        r"\b[1-8]\d{5}(?:19|20)\d\d[01]\d[0-3]\d{4}[\dXx]\b",
        checksums.chinese_id,
        fits=plausible.is_no_accident,
    ),
    Rule(
        "a list of contacts",
        r"[\w.+-]{1,64}@[A-Za-z][A-Za-z0-9-]{0,62}(?:\.[A-Za-z0-9-]{1,62}){0,4}\.[A-Za-z]{2,12}\b",
        plausible.is_mailbox,
        distinct=3,
        fits=plausible.is_no_credit,
    ),
    Rule(
        "a list of contacts",
        r"\+\d{1,3}[ -]\(?\d{1,4}\)?(?:[ -]?\d){6,9}\b|\+\d{10,13}\b"
        r"|(?:\(\d{3}\) ?|\b\d{3}-)\d{3}-\d{4}\b",
        distinct=3,
    ),
)


class Rules:
    def __init__(self, patterns: Sequence[str] = ()) -> None:
        self._rules = [*BUILT_IN, *(Rule("one of your patterns", each) for each in patterns)]

    def find(self, text: str, deadline: float = float("inf")) -> str | None:
        """The kind of private text found, never the text. Raises TimeoutError past `deadline`."""
        data = text.encode(errors="replace")
        for rule in self._rules:
            confirmed = set()
            for match in compiled(rule.pattern).finditer(data):
                found = match.group().decode(errors="replace")
                if found not in confirmed and rule.accepts(found, data, *match.span()):
                    confirmed.add(found)
                    if len(confirmed) >= rule.distinct:
                        return rule.name
                if time.monotonic() > deadline:
                    raise TimeoutError
        return None
