"""Any answerer's replies to labelled cases, turned into figures."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from checkpoints.decoding import most_likely
from sidecar.core.config import Config
from sidecar.core.decider import Asked
from sidecar.core.errors import UnavailableError
from sidecar.core.gateway import QUESTIONS
from sidecar.core.percentile import percentile
from sidecar.privacy.verdict import Verdict
from sidecar.router import policy
from sidecar.router.advisers import AdviceError, Adviser, Json
from sidecar.tools.learn.cases import Case
from sidecar.tools.learn.scoring import quality
from sidecar.tools.terminal import progress
from sidecar.wire.reported import probabilities_of
from sidecar.wire.typesafe import read_questions

FAILURES_AT_START = 3


@dataclass(frozen=True)
class Result:
    case: Case
    reply: Json
    milliseconds: float


async def run_cases(
    adviser: Adviser, cases: Sequence[Case], questions: Json
) -> tuple[list[Result], Counter[str]]:
    """The replies, and why the others are missing. A case labelled private never leaves."""
    results: list[Result] = []
    failures: Counter[str] = Counter()
    with progress("asking", len(cases)) as advance:
        for case in cases:
            started = time.perf_counter()
            try:
                reply = await adviser.ask(case.state, questions, known_verdict(case))
                results.append(Result(case, reply, (time.perf_counter() - started) * 1000))
            except AdviceError as error:
                failures[str(error)] += 1
                if (
                    not results
                    and adviser.settings.stays_here
                    and failures.total() >= FAILURES_AT_START
                ):
                    break
            advance(1)
    if not results:
        raise UnavailableError(f"No case was answered: {next(iter(failures))}")
    return results, failures


def known_verdict(case: Case) -> Verdict:
    return Verdict(case.labels.get("private_data") == 1, "it is labelled private")


def evaluate(results: Sequence[Result], questions: Json, config: Config) -> Json:
    latencies = [round(result.milliseconds, 1) for result in results]
    report: Json = {
        "version": 1,
        "cases": len(results),
        "answered_by": Counter(result.reply["model"] for result in results),
        "questions": {},
        "latency_ms": {f"p{n}": percentile(latencies, n) for n in (50, 95, 99)},
    }
    for asked in read_questions(questions):
        if labelled := [result for result in results if asked.id in result.case.labels]:
            report["questions"][asked.id] = _question(
                asked, labelled, config.decision.confidence_threshold
            )
    if private := report["questions"].get("private_data"):
        (quiet, alarms), (missed, found) = private["confusion"]
        report["private"] = {
            "found": found,
            "of": found + missed,
            "false_alarms": alarms,
            "of_ordinary": quiet + alarms,
        }
    routable = [
        result
        for result in results
        if result.case.labels.keys() >= QUESTIONS.keys() - {"private_data"}
    ]
    if routable and config.models and questions.keys() >= QUESTIONS.keys():
        report["routes"] = _routes(routable, list(questions["primary_topic"]["criteria"]), config)
    return report


def _question(asked: Asked, results: Sequence[Result], threshold: float) -> Json:
    key, size = str(asked.id), len(asked.labels)
    labels = [result.case.labels[key] for result in results]
    answers = [result.reply["answers"][key] for result in results]
    probabilities = [probabilities_of(answer, asked) for answer in answers]
    right = [most_likely(p) == label for p, label in zip(probabilities, labels, strict=True)]
    sure = [
        ok
        for ok, a, p in zip(right, answers, probabilities, strict=True)
        if (a.get("confidence") or max(p)) >= threshold
    ]
    pairs = Counter(zip(labels, map(most_likely, probabilities), strict=True))
    groups: dict[str, list[bool]] = {}
    for result, ok in zip(results, right, strict=True):
        groups.setdefault(result.case.group, []).append(ok)
    return quality(probabilities, labels) | {
        "confident_share": len(sure) / len(right),
        "confident_accuracy": sum(sure) / len(sure) if sure else None,
        "by_group": {name: sum(oks) / len(oks) for name, oks in groups.items() if name},
        "options": list(asked.labels),
        "confusion": [[pairs[label, given] for given in range(size)] for label in range(size)],
    }


def _routes(results: Sequence[Result], topics: list[str], config: Config) -> Json:
    """Against the route that the labels themselves give, with no load, spend or locality."""
    verdicts = Counter(equal=0, cheaper=0, dearer=0)
    cost = {"routed": 0.0, "labels": 0.0, "always_dearest": 0.0}
    for result in results:
        labels, needs = result.case.labels, policy.Needs(len(result.case.text.encode()) // 4 + 1)
        topic = topics[labels["primary_topic"]]
        truth = policy.Signals({topic: 1.0}, topic, 1.0, labels["complexity"], labels["risk"], 0)
        answered = policy.read_signals(result.reply["answers"], config)
        wanted, given = _ranked(truth, needs, config), _ranked(answered, needs, config)
        if not wanted:
            continue
        prices = {candidate.id: candidate.est_cost_usd for candidate in wanted}
        paid, due = prices[given[0].id], prices[wanted[0].id]
        if given[0].id == wanted[0].id:
            verdicts["equal"] += 1
        else:
            verdicts["cheaper" if paid < due else "dearer"] += 1
        for name, amount in zip(cost, (paid, due, max(prices.values())), strict=True):
            cost[name] += amount
    return {**verdicts, "cost_usd": cost}


def _ranked(signals: policy.Signals, needs: policy.Needs, config: Config) -> list[policy.Candidate]:
    return policy.ranked([policy.assess(model, signals, needs, config) for model in config.models])
