"""What `decision.escalate` would gain and cost at each threshold."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from checkpoints.decoding import confidence, most_likely
from sidecar.core.decider import Asked, Decider, DecisionRequest
from sidecar.core.errors import KeptLocalError, RequestError, UnavailableError
from sidecar.router.advisers import Json
from sidecar.tools.learn.evaluation import Result, known_verdict
from sidecar.tools.terminal import progress
from sidecar.wire.reported import probabilities_of

THRESHOLDS = tuple(tenths / 10 for tenths in range(11))


@dataclass
class _Outcome:
    asked: Asked
    label: int
    confidence: float
    right: bool
    right_if_escalated: bool  # the same as `right`, if the first answer would stand
    may_leave: bool = True


async def sweep(
    results: Sequence[Result], questions: Sequence[Asked], second: Decider | None, below: float
) -> Json:
    """Without a `second` decider, only what would escalate and how good the rest is."""
    by_case = [_outcomes(result, questions) for result in results]
    stood: Counter[str] = Counter()
    if second:
        with progress("escalating", len(results)) as advance:
            for result, outcomes in zip(results, by_case, strict=True):
                if reason := await _ask_again(second, result, outcomes):
                    stood[reason] += 1
                advance(1)
    every = [outcome for outcomes in by_case for outcome in outcomes]
    points = [_point(every, threshold, bool(second)) for threshold in sorted({*THRESHOLDS, below})]
    return {"thresholds": points, "first_answer_stood": stood}


def _outcomes(result: Result, questions: Sequence[Asked]) -> list[_Outcome]:
    outcomes = []
    for asked in questions:
        if (label := result.case.labels.get(str(asked.id))) is not None:
            probabilities = probabilities_of(result.reply["answers"][asked.id], asked)
            right = most_likely(probabilities) == label
            sure = confidence(asked.question.kind, probabilities)
            outcomes.append(_Outcome(asked, label, sure, right, right))
    return outcomes


async def _ask_again(second: Decider, result: Result, outcomes: list[_Outcome]) -> str | None:
    """Why the first answers would stand, if they would."""
    request = DecisionRequest(
        result.case.state,
        [outcome.asked for outcome in outcomes],
        private_because=known_verdict(result.case).private_because,
    )
    try:
        decision = await second.decide(request)
    except (UnavailableError, RequestError) as error:
        for outcome in outcomes:
            outcome.may_leave = not isinstance(error, KeptLocalError)
        return str(error)
    for outcome, answer in zip(outcomes, decision.answers, strict=True):
        outcome.right_if_escalated = most_likely(answer.probabilities) == outcome.label
    return None


def _point(outcomes: list[_Outcome], below: float, has_second: bool) -> Json:
    kept, escalated = [], []
    for outcome in outcomes:
        if outcome.confidence < below and outcome.may_leave:
            escalated.append(outcome.right_if_escalated)
        else:
            kept.append(outcome.right)
    return {
        "below": below,
        "share_escalated": len(escalated) / len(outcomes),
        "accuracy_of_the_rest": sum(kept) / len(kept) if kept else None,
        "accuracy": sum(kept + escalated) / len(outcomes) if has_second or not escalated else None,
    }
