"""What a request's `model` asks for."""

INSTANT = "laya-sidecar/instant"
LAYA_LOADING = "laya_loading"  # the reason in a reply that Laya would have given, once loaded


def last_part(model: str | None) -> str:
    return (model or "auto").lower().rpartition("/")[2]


def names_a_pack(model: str | None) -> bool:
    return (model or "").lower().startswith("pack/")


def names_instant(model: str | None) -> bool:
    return last_part(model) == "instant" and not names_a_pack(model)


def is_auto(model: str | None) -> bool:
    """The best answerer at hand."""
    name = last_part(model)
    return (name == "auto" or name.startswith("jev-")) and not names_a_pack(model)
