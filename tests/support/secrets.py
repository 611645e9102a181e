"""Made-up secrets in realistic settings, generated so that none stands in the repository."""

import base64
import json
import string

ALNUM = string.ascii_letters + string.digits
UPPER = string.ascii_uppercase + string.digits
HEX = "0123456789abcdef"
SETTINGS = (
    "{}",
    "Why does this fail? I used {} and got a 401.",
    "2026-03-02T10:11:12Z worker[3] retrying with {} after timeout",
    "```\n{}\n```\nPlease tidy this up.",
    "- note: copied from the vault\n  {}\n- next: rotate",
    "Hi team,\r\nas discussed ({}), see you on Monday.",
)


def draw(rng, alphabet, count):
    return "".join(rng.choices(alphabet, k=count))


def password(rng):
    word = rng.choice(["Winter", "tr0ub4dor", "blue-kettle", "Xk", "octopus"])
    return word + draw(rng, string.digits, 2) + draw(rng, ALNUM + "!*", rng.randint(1, 8))


def card(rng):
    number = rng.choice(["4", "51", "55", "6011"])
    number += draw(rng, string.digits, 15 - len(number))
    total = sum(sum(divmod(int(d) * (2 - n % 2), 10)) for n, d in enumerate(reversed(number)))
    number += str(-total % 10)
    return rng.choice(["", " ", "-"]).join(number[n : n + 4] for n in range(0, 16, 4))


def iban(rng):
    country, length = rng.choice([("DE", 18), ("FR", 23), ("ES", 20), ("BE", 12)])
    account = draw(rng, string.digits, length)
    check = 98 - int(account + "".join(str(int(c, 36)) for c in country) + "00") % 97
    number = f"{country}{check:02}{account}"
    return rng.choice(["", " "]).join(number[n : n + 4] for n in range(0, len(number), 4))


def jwt(rng):
    parts = ({"alg": "HS256"}, {"sub": draw(rng, HEX, 8)})
    encoded = (base64.urlsafe_b64encode(json.dumps(p).encode()).decode().rstrip("=") for p in parts)
    return ".".join([*encoded, draw(rng, ALNUM, 43)])


def dni(rng):
    number = rng.randrange(10**7, 10**8)
    return f"{number}{'TRWAGMYFPDXBNJZSQVHLCKE'[number % 23]}"


def token(prefix, alphabet, count):
    return lambda rng: prefix + draw(rng, alphabet, count)


def assigned(template, value=password):
    return lambda rng: template.format(value(rng))


KINDS = (
    token("AKIA", UPPER, 16),
    token("sk-", ALNUM, 48),
    token("sk-proj-", ALNUM + "_-", 100),
    token("sk-ant-api03-", ALNUM + "_-", 95),
    token("sk-or-v1-", HEX, 64),
    token("ghp_", ALNUM, 36),
    token("github_pat_", ALNUM + "_", 82),
    token("glpat-", ALNUM, 20),
    token("xoxb-1234-", ALNUM, 24),
    token("sk_live_", ALNUM, 24),
    token("AIza", ALNUM + "_-", 35),
    token("hf_", ALNUM, 34),
    token("npm_", ALNUM, 36),
    token("Authorization: Bearer ", ALNUM, 32),
    token("aws_secret_access_key = ", ALNUM + "/+", 40),
    token("AccountKey=", ALNUM + "/+", 86),
    token("-----BEGIN OPENSSH PRIVATE" + " KEY-----\n", ALNUM, 70),
    assigned('"api_key": "{}"', token("", HEX, 32)),
    assigned("postgres://app:{}@db.example:5432/shop"),
    assigned("export DB_PASSWORD={}"),
    assigned("password: {}"),
    assigned("connect(user='app', passwd='{}')"),
    assigned("<password>{}</password>"),
    assigned("my password is {}"),
    assigned("mysql -u root -p{}"),
    lambda rng: "-".join(draw(rng, "12345", n) for n in (3, 2, 4)),
    lambda rng: f"AB {draw(rng, string.digits, 6)} C",
    lambda rng: ", ".join(f"{draw(rng, string.ascii_lowercase, 6)}@example.org" for _ in range(3)),
    lambda rng: "; ".join(f"+44 20 7946 0{n}{rng.randrange(10, 99)}" for n in range(3)),
    *(card, iban, jwt, dni),
)


def secret_in_setting(rng, kind=None):
    return rng.choice(SETTINGS).format((kind or rng.choice(KINDS))(rng))
