"""Who answers a command's questions. It imports much, so commands import it when they run."""

import argparse
import logging
from typing import TYPE_CHECKING

from sidecar.cli import options
from sidecar.core.answerers import is_auto
from sidecar.core.client import Client
from sidecar.core.config import Config
from sidecar.core.config_file import load_config
from sidecar.core.decider import Decider
from sidecar.decide.providers import Providers
from sidecar.store.database import Database
from sidecar.store.marks import Marks
from sidecar.tools import asking

if TYPE_CHECKING:
    from sidecar.decide.best import BestDecider

log = logging.getLogger(__name__)

# These say how to answer, which a service that is already running would not heed.
OWN_WAY = ("checkpoint", "no_packs", "config", "pad_buckets")
OWN_HARDWARE = ("device", "backend", "precision")


async def answerer(args: argparse.Namespace) -> asking.Ask:
    """The running service if there is one, else this process."""
    own_way = any(getattr(args, name) for name in OWN_WAY)
    own_hardware = any(getattr(args, name) != "auto" for name in OWN_HARDWARE)
    if args.url or not (own_way or own_hardware):
        client = Client(args.url or options.DEFAULT_URL)
        if await client.is_running():
            return asking.patiently(asking.through_service(client, args.offline))
        if args.url:
            log.warning("No sidecar answers at %s, so this process does.", args.url)
    return asking.patiently(asking.in_process(own_decider(args, args.model)))


def own_decider(args: argparse.Namespace, model: str | None) -> Decider:
    from sidecar.decide.best import BestDecider
    from sidecar.decide.escalation import with_escalation
    from sidecar.engine.engine import started_engine

    config = load_config(args.config)
    best = BestDecider(started_engine(options.lazy_settings(args, model)))
    if not (config.decision.escalate and is_auto(model)):
        return best  # and the database stays closed
    return with_escalation(best, config.decision, providers(config, best, args.offline))


def providers(config: Config, own: "BestDecider", offline: bool) -> Providers:
    """With the service's own marks, so that what it holds private is private here too."""
    return Providers(config, own, Marks(Database()), offline, own.detector)
