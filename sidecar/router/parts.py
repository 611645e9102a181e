"""What the router is handed."""

from dataclasses import dataclass

from sidecar.core.config import ChatModel, Config, Protocol
from sidecar.core.config_file import Keys
from sidecar.privacy.guard import Guard
from sidecar.privacy.outbound import Destination, Outbound
from sidecar.privacy.verdict import Verdict
from sidecar.router.advisers import Adviser, Json
from sidecar.store.ledger import Ledger
from sidecar.store.marks import Marks
from sidecar.wire.chat.request import PATHS


@dataclass(frozen=True)
class Parts:
    config: Config
    offline: bool
    keys: Keys
    ledger: Ledger
    marks: Marks
    guard: Guard
    has_detector: bool  # which knows better than this sidecar's own answer to `private_data`
    outbound: Outbound
    questions: Json
    adviser: Adviser
    local_adviser: Adviser
    shadow: Adviser | None

    def adviser_for(self, verdict: Verdict) -> Adviser:
        return self.local_adviser if verdict.private else self.adviser

    def destination(self, model: ChatModel, protocol: Protocol) -> Destination:
        base = model.base_url or self.config.upstream.base_url
        url = f"{base}/{PATHS[protocol]}"
        return Destination(url, model.local, self.keys.of(model, url))
