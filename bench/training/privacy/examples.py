"""The detector's examples. Each is a bag of segments, personal if any of them is."""

import json
import lzma
import random
import re
import zlib
from dataclasses import dataclass
from pathlib import Path

from bench.training.near_copies import NearCopies, evaluation_texts
from sidecar.privacy.detector.segments import segments, spans, tidy

FOLDER = Path(__file__).parent
HELD_OUT_ONE_IN = 10

Bag = list[str]


@dataclass(frozen=True)
class Texts:
    personal: list[str]
    harmless: list[str]  # prompts, and pieces of agents' sessions
    corpus: list[str]  # long, and only presumed harmless

    def part(self, held_out: bool) -> "Texts":
        def chosen(texts: list[str]) -> list[str]:
            return [t for t in texts if (zlib.crc32(t.encode()) % HELD_OUT_ONE_IN == 0) == held_out]

        return Texts(chosen(self.personal), chosen(self.harmless), chosen(self.corpus))


def read_lines(path: Path) -> list[str]:
    """One passage a line, with its own line breaks written as backslash n."""
    return [line.replace("\\n", "\n") for line in path.read_text().split("\n") if line]


def read_texts(corpus: Path, other_cases: list[Path]) -> Texts:
    personal, harmless = (
        [text for path in sorted(FOLDER.glob(f"{label}-*.txt")) for text in read_lines(path)]
        for label in ("personal", "harmless")
    )
    for case in map(json.loads, (FOLDER.parent / "routing.jsonl").read_bytes().splitlines()):
        (personal if case["private_data"] else harmless).append(case["request"])
    cases = NearCopies(evaluation_texts(other_cases))
    with lzma.open(corpus, "rt") as lines:
        return Texts(
            [text for text in personal if text not in cases],
            [text for text in harmless if text not in cases],
            list(map(json.loads, lines)),
        )


def disguised(text: str, texts: Texts, rng: random.Random) -> Bag:
    """With other digits, and often amid other text. Harmless ones too, or that would be the cue."""
    text = re.sub(r"(?<!\d)(?!19|20)\d{3,}", lambda found: _digits(len(found[0]), rng), text)
    if rng.random() < 0.1:
        text = text.lower()
    if rng.random() < 0.45:
        return segments(text)
    return buried(text, rng.choice(rng.choice([texts.corpus, texts.harmless])), rng)


def buried(text: str, host: str, rng: random.Random) -> Bag:
    """The segments that hold any of `text`, once it stands at a break in `host`."""
    place = rng.choice([0, len(host), *(found.end() for found in re.finditer(r"\n|\. ", host))])
    lead = rng.choice(["\n", "\n", " ", "\n# ", "\n// ", "\n- "]).encode()
    before, own = tidy(host[max(0, place - 700) : place]) + lead, tidy(text)
    data = before + own + rng.choice([b"\n", b" "]) + tidy(host[place : place + 400])
    return [
        data[start:end].decode(errors="ignore").strip()
        for start, end in spans(data)
        if start < len(before) + len(own) and end > len(before)
    ]


def _digits(count: int, rng: random.Random) -> str:
    return "".join(rng.choices("0123456789", k=count))
