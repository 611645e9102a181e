"""The thresholds that `calibrate` stored, by scorer and wording."""

import json
from pathlib import Path

from sidecar.core.home import home, write_private
from sidecar.core.stored import read_entries

FORMAT = 1


class Thresholds:
    """Read on each use, so that a running service follows `calibrate`."""

    def __init__(self) -> None:
        self.path: Path = home() / "thresholds.json"

    def get(self, scorer: str, wording: str, default: float) -> float:
        return self.read().get(f"{scorer}/{wording}", default)

    def store(self, scorer: str, wording: str, value: float) -> None:
        thresholds = self.read() | {f"{scorer}/{wording}": value}
        write_private(self.path, json.dumps({"version": FORMAT, "thresholds": thresholds}).encode())

    def read(self) -> dict[str, float]:
        return read_entries(self.path, FORMAT, "thresholds", float, "calibrate again")
