"""Sweeps a threshold over labelled cases, without running an agent."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sidecar.core.errors import RequestError, SetupError
from sidecar.filter import paths
from sidecar.filter.operations import Filter
from sidecar.filter.requests import LONGEST_BUDGET_MS, Body, Patterns
from sidecar.tools.tables.opening import Record
from sidecar.tools.terminal import progress
from sidecar.wire.exact import dumps

# Fine near zero, where the embedding scorer's useful range lies.
THRESHOLDS = (0.0, *(round(0.0001 * 1.3**n, 5) for n in range(26)), *(n / 20 for n in range(2, 20)))


class Labels(Body):
    critical: Patterns = []
    needed: Patterns = []


@dataclass
class Point:
    threshold: float
    needed: int = 0
    lost: int = 0
    before: int = 0  # bytes, or skills on offer
    after: int = 0

    @property
    def kept(self) -> float:
        return 1 - self.lost / max(1, self.needed)

    @property
    def saved(self) -> float:
        return 1 - self.after / max(1, self.before)


def highest_safe(points: Sequence[Point], least_kept: float) -> Point:
    safe = points[0]
    for point in points:
        if point.kept < least_kept:
            break
        safe = point
    return safe


async def sweep(
    operations: Filter,
    cases: Sequence[Record],
    scorer: str,
    thresholds: Sequence[float] = THRESHOLDS,
) -> list[Point]:
    points = [Point(threshold) for threshold in thresholds]
    with progress("sweeping", len(cases)) as advance:
        for where, case in cases:
            try:
                for point in points:
                    body = case | {"threshold": point.threshold, "budget_ms": LONGEST_BUDGET_MS}
                    if scorer == "skills":
                        await _skills(operations, body, point)
                    else:
                        await _payload(operations, body | {"scorer": scorer}, point)
            except RequestError as error:
                raise SetupError(f"{where}: {error}") from error
            advance(1)
    return points


async def _payload(operations: Filter, case: dict[str, Any], point: Point) -> None:
    reply = await operations.filter(case, always_cautious=True)  # as the service will be
    critical = Labels.read(case).critical
    before = [_contents(case["payload"], pattern) for pattern in critical]
    after = [_contents(reply["payload"], pattern) for pattern in critical]
    if not critical or [] in before:
        raise RequestError(("critical",), "must list paths that the payload has")
    point.needed += len(critical)
    point.lost += sum(was != now for was, now in zip(before, after, strict=True))
    point.before += reply["bytes_before"]
    point.after += reply["bytes_after"]


def _contents(payload: Any, pattern: str) -> list[tuple[paths.Path, int, str]]:
    covered = (leaf for leaf in paths.leaves(payload) if paths.covers(pattern, leaf.path))
    return [(leaf.path, leaf.count, dumps(leaf.samples)) for leaf in covered]


async def _skills(operations: Filter, case: dict[str, Any], point: Point) -> None:
    reply, needed = await operations.select_skills(case), set(Labels.read(case).needed)
    if needed - reply["scores"].keys():
        raise RequestError(("needed",), "names a skill that is not on offer")
    point.needed += len(needed)
    point.lost += len(needed - set(reply["selected"]))
    point.before += len(reply["scores"])
    point.after += len(reply["selected"])
