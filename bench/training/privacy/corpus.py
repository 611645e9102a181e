"""Samples harmless text from folders of source code and documentation, into one file."""

import argparse
import json
import lzma
import random
from collections.abc import Iterator
from pathlib import Path

SUFFIXES = {"", ".py", ".js", ".ts", ".h", ".rs", ".sh", ".md", ".rst", ".txt", ".log", ".html"}
SUFFIXES |= {".json", ".yaml", ".yml", ".toml", ".cfg", ".conf", ".xml", ".pod", ".pm"}
PIECE = 2500  # characters
FILES_A_PROJECT = 120  # or a few huge packages would be the whole sample


def pieces(folder: Path, count: int, rng: random.Random) -> Iterator[str]:
    files = []
    for project in sorted(folder.iterdir()):
        inside = project.rglob("*") if project.is_dir() else [project]
        found = sorted(path for path in inside if path.suffix in SUFFIXES and path.is_file())
        files += rng.sample(found, min(len(found), FILES_A_PROJECT))
    for path in rng.sample(files, min(len(files), count)):
        with path.open(errors="replace") as file:
            text = file.read(200_000)
        if len(text) < 200 or "\0" in text:
            continue
        for _ in range(min(3, 1 + len(text) // (8 * PIECE))):
            start = max(
                0, rng.randrange(-PIECE, len(text) - 100)
            )  # often the head, with its authors
            yield text[start : start + PIECE]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="to write, as JSON lines in xz")
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--files", type=int, default=2500, help="at most, from each folder")
    args = parser.parse_args()
    rng = random.Random(0)
    with lzma.open(args.out, "wt", preset=2) as out:
        for folder in args.folders:
            out.writelines(json.dumps(text) + "\n" for text in pieces(folder, args.files, rng))


if __name__ == "__main__":
    main()
