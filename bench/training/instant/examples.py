"""The public mix and our model-labelled sets, as groups of examples that share their rows."""

import gzip
import json
import random
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

Json = dict[str, Any]

SETS = Path(__file__).parent / "questions"
HELD_OUT_EVERY = 16  # one set in so many, with all its questions and texts
MIX_SHARE, MIX_GROUP = 0.6, 12  # of the public mix in one epoch, and its examples to a group
ABOUT = ("Is this about {}?", "Does this belong under {}?", "The text is {}.", "Is it {}?")
STATE_KEYS = ("text", "message", "input", "content", "body")
YES_NO = (("yes", "no"), ("true", "false"), ("Yes", "No"))


@dataclass(frozen=True)
class Example:
    task: str
    state: object
    question: Json  # in TypeSafe's shape
    label: str | int | bool  # an option's name, a level's index, or yes or no


Group = list[Example]


def read_mix(path: Path) -> list[Example]:
    with gzip.open(path) as lines:
        return [Example(**json.loads(line)) for line in lines]


def read_sets(held_out: bool) -> Iterator[Json]:
    for path in sorted(SETS.glob("*.jsonl")):
        for number, line in enumerate(path.read_bytes().splitlines()):
            if (number % HELD_OUT_EVERY == 5) == held_out:
                yield json.loads(line)


def held_out_examples() -> list[Example]:
    examples = []
    for each in read_sets(held_out=True):
        for index, question in enumerate(each["questions"]):
            examples += _answers(each, index, _worded(question, question["wordings"][0]))
    return examples


def epoch(mix: list[Example], rng: random.Random) -> list[Group]:
    groups = [*_mix_groups(mix, rng), *(_set_group(each, rng) for each in read_sets(False))]
    rng.shuffle(groups)
    return groups


def _mix_groups(mix: list[Example], rng: random.Random) -> Iterator[Group]:
    by_task = defaultdict(list)
    for example in rng.sample(mix, len(mix)):
        by_task[example.task].append(example)
    for examples in by_task.values():
        examples.sort(key=lambda example: example.question.get("instructions") or "")
        for start in range(0, len(examples), MIX_GROUP):
            if rng.random() < MIX_SHARE:
                yield _with_every_intent(examples[start : start + MIX_GROUP])


def _with_every_intent(group: Group) -> Group:
    """The group's other intents are encoded anyway, so they come free as wrong options."""
    if group[0].task != "clinc/intent":
        return group
    every = {name: None for example in group for name in example.question["criteria"]}
    widened = []
    for index, example in enumerate(group):
        if index % 2 and "other" not in example.question["criteria"]:
            example = replace(example, question=example.question | {"criteria": every})
        widened.append(example)
    return widened


def _set_group(each: Json, rng: random.Random) -> Group:
    group: Group = []
    for index, question in enumerate(each["questions"]):
        plain = _answers(each, index, _worded(question, rng.choice(question["wordings"])))
        if plain:
            group += _varied(plain, rng)
        if "opposite" in question and rng.random() < 0.7:
            opposite = {"type": "noul", "instructions": question["opposite"]}
            group += [replace(one, question=opposite, label=not one.label) for one in plain]
    if rng.random() < 0.1:
        key = rng.choice(STATE_KEYS)
        group = [replace(example, state={key: example.state}) for example in group]
    return group


def _varied(examples: Group, rng: random.Random) -> Group:
    """One question's examples, now and then in another of the forms that people ask it in."""
    question, chance = examples[0].question, rng.random()
    if question["type"] == "noul" and chance < 0.08:
        yes, no = rng.choice(YES_NO)
        as_choice = question | {"type": "choice", "criteria": {yes: None, no: None}}
        return [
            replace(one, question=as_choice, label=yes if one.label else no) for one in examples
        ]
    if question["type"] == "choice" and chance < 0.12:
        return [replace(one, question=question | {"instructions": None}) for one in examples]
    if question["type"] == "choice" and chance > 0.6:
        return examples + _about_one_option(examples, rng)
    return examples


def _about_one_option(examples: Group, rng: random.Random) -> Group:
    option = str(rng.choice(examples).label)
    if option.lower() in ("other", "none", "yes", "no") or not option.isascii():
        return []
    question = {"type": "noul", "instructions": rng.choice(ABOUT).format(option.replace("_", " "))}
    right = [example for example in examples if example.label == option]
    wrong = [example for example in examples if example.label != option]
    chosen = right + rng.sample(wrong, min(len(wrong), len(right) + 1))
    return [replace(one, question=question, label=one.label == option) for one in chosen]


def _worded(question: Json, wording: str) -> Json:
    return {"type": question["type"], "instructions": wording, "criteria": question.get("criteria")}


def _answers(each: Json, index: int, question: Json) -> Group:
    task = f"own/{question['type']}"
    rows = (row for row in each["rows"] if row["labels"][index] is not None)
    return [Example(task, row["state"], question, row["labels"][index]) for row in rows]
