"""One pack's answers to the questions that it knows."""

from checkpoints.manifest import Variant
from checkpoints.questions import as_text
from checkpoints.rows import Cuts
from sidecar.core.decider import Answer, Decision, DecisionRequest, Selection
from sidecar.core.embedder import Embedder
from sidecar.core.offload import offload
from sidecar.decide.packs.pack import Pack

MOST_OTHER_FIELDS = 8


async def ask_pack(embedder: Embedder, pack: Pack, request: DecisionRequest) -> Decision:
    questions = request.questions
    texts, expected_shape = _texts(pack, request.state)
    embedded = await embedder.embed(Variant(pack.encoder), texts, request.cache)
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
            cuts = Cuts(state=total - sum(tokens[:count]))
            found.append(Answer(asked, max(opinions, key=lambda p: p[-1]), cuts, pack.model))
        return found, scored[0][1]

    found, unfamiliar = await offload(answers, trivial=total + len(questions) < 128)
    familiar = expected_shape and not unfamiliar
    selection = Selection(None, "pack", pack="answered" if familiar else "unfamiliar")
    return Decision(pack.model, selection, found, sum(tokens), total, embedded.timing)


def _texts(pack: Pack, state: object) -> tuple[list[str], bool]:
    """The main text, then any other fields; and whether the state is shaped as in training."""
    if pack.field is None or isinstance(state, str):
        return [as_text(state)], True
    if isinstance(state, dict) and isinstance(state.get(pack.field), str):
        others = [as_text(value) for key, value in state.items() if key != pack.field and value]
        if len(others) <= MOST_OTHER_FIELDS:
            return [state[pack.field], *others], True
    return [as_text(state)], False
