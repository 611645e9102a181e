"""Builds the router, which knows nothing of where its deciders come from."""

from sidecar.core.config import Config, NamedProvider
from sidecar.core.gateway import QUESTIONS
from sidecar.decide.providers import Providers
from sidecar.router.advisers import Adviser
from sidecar.router.parts import Parts
from sidecar.router.router import Router
from sidecar.store.ledger import Ledger


def build_router(config: Config, providers: Providers, ledger: Ledger, offline: bool) -> Router:
    def adviser(provider: NamedProvider) -> Adviser:
        return Adviser(provider.name, provider.settings, providers.decider(provider.settings))

    decision, shadow = config.decision, None
    if decision.shadow and decision.shadow != "off":
        shadow = decision.named(decision.shadow, offline)
    topic = QUESTIONS["primary_topic"] | {"criteria": dict(sorted(config.topics.items()))}
    parts = Parts(
        config=config,
        offline=offline,
        keys=providers.keys,
        ledger=ledger,
        marks=providers.marks,
        guard=providers.guard,
        has_detector=providers.detector is not None,
        outbound=providers.outbound,
        questions=QUESTIONS | {"primary_topic": topic},
        adviser=adviser(decision.main_provider(offline)),
        local_adviser=adviser(decision.local_provider(offline)),
        shadow=adviser(shadow) if shadow else None,
    )
    return Router(parts)
