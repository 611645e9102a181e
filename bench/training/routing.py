"""Rebuilds the built-in routing pack, unless its data holds a near copy of an evaluation case."""

import argparse
import json
import sys
from pathlib import Path

from bench.training.near_copies import refuse_near_copies
from sidecar.cli.main import run
from sidecar.decide.packs.pack import BUILT_IN

DATA = Path(__file__).with_name("routing.jsonl")

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path, nargs="+", help="system-one-router's bench/cases.json")
    prompts = (json.loads(line)["request"] for line in DATA.read_bytes().splitlines())
    refuse_near_copies(prompts, parser.parse_args().cases)
    out = ["--out", str(BUILT_IN / "routing"), "--force"]
    sys.exit(run(["learn", str(DATA), *out, "--device", "cpu", "--precision", "fp32"]))
