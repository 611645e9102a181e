"""The thresholds that `calibrate` stored, by scorer and wording."""

import json
from pathlib import Path

from sidecar.core.errors import SetupError
from sidecar.core.home import home, write_private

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
        try:
            content = json.loads(self.path.read_bytes())
            if content["version"] != FORMAT:
                raise SetupError(
                    f"{self.path} is from a newer laya-sidecar. Upgrade, or delete it."
                )
            return {key: float(value) for key, value in content["thresholds"].items()}
        except FileNotFoundError:
            return {}
        except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
            raise SetupError(f"{self.path} is damaged. Delete it, and calibrate again.") from error
