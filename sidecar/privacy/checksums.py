"""Check digits, which tell real card, account and identity numbers from other digits."""


def digits(text: str) -> list[int]:
    return [int(char) for char in text if char.isdigit()]


def luhn(text: str) -> bool:
    number = digits(text)[::-1]
    return (sum(number[::2]) + sum(2 * d - 9 * (d > 4) for d in number[1::2])) % 10 == 0


def iban(text: str) -> bool:
    """The pattern may have run into the next word, so each plausible length is tried."""
    groups = text.upper().replace("-", " ").split()
    candidates = ("".join(groups[:count]) for count in range(1, len(groups) + 1))
    return any(
        int("".join(str(int(char, 36)) for char in account[4:] + account[:4])) % 97 == 1
        for account in candidates
        if 15 <= len(account) <= 34
    )


def spanish_dni(text: str) -> bool:
    number = text[:-1].replace("-", "").translate(str.maketrans("XYZ", "012"))
    return "TRWAGMYFPDXBNJZSQVHLCKE"[int(number) % 23] == text[-1]


def french_nir(text: str) -> bool:
    number = text.replace(" ", "")
    return 97 - int(number[:13]) % 97 == int(number[13:])


def chinese_id(text: str) -> bool:
    total = sum(int(char) * 2 ** (17 - index) for index, char in enumerate(text[:17]))
    return "10X98765432"[total % 11] == text[17].upper()
