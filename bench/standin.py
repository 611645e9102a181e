"""The full-size stand-in, built once into the user's cache. `python -m bench.standin` names it."""

import shutil

from platformdirs import user_cache_path


def full_size():
    folder = user_cache_path("laya-sidecar-bench") / "full-size"
    if not folder.exists():
        from tests.support import standins

        partial = folder.with_suffix(".partial")
        shutil.rmtree(partial, ignore_errors=True)
        standins.full_size(partial).rename(folder)
    return folder


if __name__ == "__main__":
    print(full_size())
