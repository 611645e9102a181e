import json
import random
import sysconfig
from collections import Counter
from pathlib import Path

import pytest

from sidecar.privacy.flattening import flatten
from sidecar.privacy.rules import Rules
from tests.support import secrets

RULES = Rules()
PIECE = 4000  # characters: a long prompt


def test_recall_on_generated_secrets():
    rng = random.Random(5)
    texts = [secrets.secret_in_setting(rng, kind) for kind in secrets.KINDS for _ in range(20)]
    missed = [text for text in texts if not RULES.find(text)]
    print(f"recall {1 - len(missed) / len(texts):.1%} of {len(texts)}", missed)
    assert len(missed) <= 0.05 * len(texts)


def test_false_alarms_on_installed_packages():
    root, rng = Path(sysconfig.get_path("purelib")), random.Random(5)
    pieces = []
    for package in sorted(path for path in root.iterdir() if path.is_dir()):
        if package.name.startswith("laya_sidecar"):
            continue
        files = sorted(
            f
            for f in package.rglob("*")
            if f.suffix in (".py", ".md", ".rst") or f.name == "METADATA"
        )
        for file in rng.sample(files, min(len(files), 40)):
            text = file.read_text(errors="replace")
            start = rng.randrange(max(1, len(text) - PIECE))
            pieces += [text[start : start + PIECE]] * (len(text) > 500)
    alarms = Counter(filter(None, map(RULES.find, pieces)))
    print(f"false alarms {alarms.total() / len(pieces):.2%} of {len(pieces)}", alarms)
    assert len(pieces) > 1000
    assert alarms.total() <= 0.02 * len(pieces)


@pytest.mark.parametrize(
    "text",
    [
        "How should I store a password?",
        "def login(user: str, password: str): return check(password=password)",
        "password = os.environ['DB_PASSWORD']",
        "DB_PASSWORD=${DB_PASSWORD}",
        'api_key = "your-api-key-1234"',
        "postgres://user:password@localhost/db",
        "order 4111 1111 1111 1112, reference DE00 3704 0044 0532 0130 00",
        "pi is 3.4111111111111111",
        "write to help@example.org",
        "Lay out this login form: Username: Password: Remember-me",
        "Password: Confirm: Submit",
        '{"password": "Passwort", "user": "Benutzer"}',
        '{"password": "Mot de passe oublié ?", "pwd": "パスワード"}',
        "密码：请输入6到20位的密码",
        '{"nextPageToken": "CiAKGjBpNDd2Nmp2Zml2cXRw", "continuation_token": "b2Zmc2V0PTEwMA1"}',
        "getty@tty1.service getty@tty2.service user@1000.service sshd@a.socket",
        "aes128-gcm@openssh.com,aes256-gcm@openssh.com,chacha20-poly1305@openssh.com",
        "Author: A <ann@firm.com>\nAuthor: B <bo@firm.com>\nSigned-off-by: C <cy@firm.com>",
        "It is maintained by:\n\n* A <ann@firm.com>\n* B <bo@firm.com>\n* C <cy@firm.com>",
        r'USERNAME_PASSWORD = b"\x02"',
        r'r"(?P<token>[\x00-\x08\d:a-zA-Z]+)"',
        '{"dependencies": {"hash-password": "^1.2.1"}}',
        "table = [90817263, 4111111111111111, 55443322, 12345678Z]",
        '{"trace": 4761739001010010022}',
        '<add key="DbPassword" value="${DB_PASSWORD}"/>',
        'fields = ["password", "email"]',
        "({accessToken:a,isAdmin:r})=>{let[o,d]=(0,P.useState)(null)}",
        "the task-management-dashboard-component is slow",
    ],
)
def test_talk_of_secrets_is_not_a_secret(text):
    assert RULES.find(text) is None


@pytest.mark.parametrize(
    "value",
    [
        {"deep": [[{"password": "correct horse"}]]},
        '<add key="DbPassword" value="t4Nq-Orchard-81"/>',
        '<add value="t4Nq-Orchard-81" key="DbPassword"/>',
        "env:\n  - name: DB_PASSWORD\n    value: plum-orchard-gate",
        {"env": [{"name": "DB_PASSWORD", "value": "plum orchard"}]},
        "<key>Password</key>\n<string>t4Nq-Orchard-81</string>",
        "<name>db.password</name><value>t4Nq81x</value>",
        "define('DB_PASSWORD', 't4Nq-Orchard-81');",
        "| password | t4Nq-Orchard-81 |",
        "machine x login me password t4Nq-Orchard-81",
        "数据库连不上，密码：Xk29fjLq!7",
        "パスワードは「sakura-river」です",
        "Пароль: Xk29fjLq",
        "mot de passe\u00a0: soleil2024",
        "password: correcthorsebattery",
        "Dear developers,\nTo: A <ann@firm.com>, B <bo@firm.com>,\n C <cy@firm.com>",
        "Our developers: ann@firm.com\nbo@firm.com\ncy@firm.com",
        r'secret_key = b"\x8f\x12k9\xa0Zq\x03\x7f"',
        "Refund card 4761739001010010022 please",
        "Charge 4761 7390 0101 0010 022",
        "visa 4222222222222 exp 04/29",
        {"metadata": {"api_secret": "a1B2" * 38}},
        {"number": 4111111111111111},
        {"AKIA" + "A1" * 8: None},
        {"arguments": json.dumps({"note": json.dumps({"k": "x\nghp_" + "a1" * 18})})},
        {"arguments": '{"k": "\\u0041KIA' + "A1" * 8 + '"}'},
        {"content": "x " * 600_000 + "password: hunter22"},
    ],
    ids=lambda value: ascii(value)[:40],
)
def test_every_string_is_read_at_any_depth_and_length(value):
    assert RULES.find(flatten(value))


def test_the_users_own_patterns():
    assert Rules([r"(?i)project[ -]nightjar"]).find("On Project Nightjar") == "one of your patterns"
