"""One pack's answers to the questions that it knows."""

from collections.abc import Sequence

from checkpoints.manifest import Variant
from checkpoints.questions import as_text
from checkpoints.rows import Cuts
from sidecar.core.decider import Answer, Asked, Decision, Selection
from sidecar.core.embedder import Embedder
from sidecar.core.offload import offload
from sidecar.decide.packs.pack import Pack
from sidecar.privacy.guard import PRIVATE_DATA
from sidecar.privacy.reading import flatten
from sidecar.privacy.rules import Rules
from sidecar.privacy.verdict import verdict

MOST_OTHER_FIELDS = 8
BY_RULE = [0.01, 0.99]
_RULES = Rules()


async def ask_pack(
    embedder: Embedder, pack: Pack, questions: Sequence[Asked], state: object
) -> Decision:
    texts, expected_shape = _texts(pack, state)
    embedded = await embedder.embed(Variant(pack.encoder), texts)
    tokens = [len(text.row.ids) for text in embedded.texts]
    total = sum(tokens) + sum(text.dropped for text in embedded.texts)

    def answers() -> tuple[list[Answer], bool]:
        pairs = zip(embedded.features, embedded.texts, strict=True)
        scored = [pack.logits(features, text.read) for features, text in pairs]
        found = []
        for asked in questions:
            # A yes holds if any field says so. The other kinds are about the main field alone.
            count = len(texts) if asked.question.kind == "noul" else 1
            opinions = [pack.probabilities(asked.question, logits) for logits, _ in scored[:count]]
            # A random key means nothing to an encoder, so here the rules have a say too.
            if asked.question == PRIVATE_DATA.question and _private_by_rule(state):
                opinions.append(BY_RULE)
            cuts = Cuts(state=total - sum(tokens[:count]))
            found.append(Answer(asked, max(opinions, key=lambda p: p[-1]), cuts, pack.model))
        return found, scored[0][1]

    found, unfamiliar = await offload(answers, trivial=total + len(questions) < 128)
    familiar = expected_shape and not unfamiliar
    selection = Selection(None, "pack", pack="answered" if familiar else "unfamiliar")
    return Decision(pack.model, selection, found, sum(tokens), total, embedded.timing)


def _private_by_rule(state: object) -> bool:
    return verdict(rule=_RULES.find(flatten(state))).private


def _texts(pack: Pack, state: object) -> tuple[list[str], bool]:
    """The main text, then any other fields; and whether the state is shaped as in training."""
    if pack.field is None or isinstance(state, str):
        return [as_text(state)], True
    if isinstance(state, dict) and isinstance(state.get(pack.field), str):
        others = [as_text(value) for key, value in state.items() if key != pack.field and value]
        if len(others) <= MOST_OTHER_FIELDS:
            return [state[pack.field], *others], True
    return [as_text(state)], False
