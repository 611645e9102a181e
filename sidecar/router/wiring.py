"""The config turned into its parts: advisers, the guard, destinations."""

from urllib.parse import urlsplit

from sidecar.core.config import ChatModel, Config, Keyed, Provider
from sidecar.core.config_file import api_key, keyed_sections
from sidecar.core.decider import Decider
from sidecar.core.gateway import QUESTIONS
from sidecar.privacy.guard import Guard, Verdict
from sidecar.privacy.outbound import Destination, Outbound
from sidecar.router.advisers import Adviser
from sidecar.store.database import Database
from sidecar.store.ledger import Ledger
from sidecar.store.marks import Marks


class Wiring:
    def __init__(self, config: Config, decider: Decider, database: Database, offline: bool) -> None:
        self.config, self.offline = config, offline
        self.ledger, self.marks = Ledger(database), Marks(database)
        self.guard = Guard(config, self.marks, self._judge)
        self.outbound = Outbound(self.guard, offline)
        self._keys = {id(section): api_key(section) for section in keyed_sections(config)}
        topic = QUESTIONS["primary_topic"] | {"criteria": dict(sorted(config.topics.items()))}
        self.questions = QUESTIONS | {"primary_topic": topic}

        decision = config.decision
        own = Adviser("laya", Provider(), decider)
        advisers = {
            name: Adviser(name, provider, self._via(provider, decider))
            for name, provider in decision.providers.items()
        }
        usable = {name: a for name, a in advisers.items() if a.local or not offline}
        any_local = next((adviser for adviser in advisers.values() if adviser.local), own)

        def named(name: str) -> Adviser | None:
            if name == "auto" and name not in advisers:  # a remote one, where privacy allows
                return next((a for a in usable.values() if not a.local), any_local)
            return usable.get(name) if name in advisers else own

        self.adviser = named(decision.provider) or any_local
        self.local_adviser = self.adviser if self.adviser.local else any_local
        self.shadow = (
            named(decision.shadow) if decision.shadow and decision.shadow != "off" else None
        )

    def adviser_for(self, verdict: Verdict) -> Adviser:
        return self.local_adviser if verdict.private else self.adviser

    def destination(self, model: ChatModel, anthropic: bool) -> Destination:
        base = model.base_url or self.config.upstream.base_url
        url = f"{base}/{'messages' if anthropic else 'chat/completions'}"
        return Destination(url, model.local, self._key(model, url))

    def _via(self, provider: Provider, decider: Decider) -> Decider | tuple[Outbound, Destination]:
        if provider.url is None:
            return decider
        key = self._key(provider, provider.url)
        return self.outbound, Destination(provider.url, provider.local, key)

    def _key(self, section: Keyed, url: str) -> str | None:
        """Its own, or the upstream's if it is on the upstream's host."""
        upstream = self.config.upstream
        if section.api_key_env or section.api_key_file:
            return self._keys[id(section)]
        same_host = urlsplit(url)[:2] == urlsplit(upstream.base_url or "")[:2]
        return self._keys[id(upstream)] if same_host else None

    async def _judge(self, text: str) -> float | None:
        question = {"private_data": QUESTIONS["private_data"]}
        reply = await self.local_adviser.ask(
            {"request": text}, question, Verdict(True, "unchecked")
        )
        probability: float = reply["answers"]["private_data"]["noul"]
        return None if reply["usage"]["truncated"] and probability < 0.5 else probability
