"""The keys of config.yaml: system-one-router's, plus `privacy` and `log`."""

import re
from typing import Annotated, Any, Literal, NamedTuple, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    model_validator,
)

from sidecar.core.address import is_loopback
from sidecar.core.gateway import QUESTIONS
from sidecar.core.patterns import checked

UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}
OWN_ENGINE = ("auto", "laya")  # provider names that need no entry


def _seconds(value: object) -> object:
    if not isinstance(value, str):
        return value
    part = r"(\d+(?:\.\d+)?)(ms|s|m|h)"
    if not re.fullmatch(f"(?:{part})+", value):
        raise ValueError("must be a duration such as 500ms, 3s or 1h30m")
    return sum(float(number) * UNITS[unit] for number, unit in re.findall(part, value))


def _url(value: str) -> str:
    parts = urlsplit(value)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("must be an http:// or https:// URL")
    if "@" in parts.netloc or re.search(r"[\s\\]", value):
        raise ValueError("must hold no user, password, space or backslash; use api_key_env")
    return value.rstrip("/")


Seconds = Annotated[float, BeforeValidator(_seconds), Field(ge=0)]
Url = Annotated[str, AfterValidator(_url)]
Share = Annotated[float, Field(ge=0, le=1)]
Amount = Annotated[float, Field(ge=0)]
Name = Annotated[str, Field(min_length=1, max_length=200)]
Effort = Literal["", "none", "minimal", "low", "medium", "high", "xhigh"]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _empty_is_absent(cls, fields: Any) -> Any:
        if not isinstance(fields, dict):
            return fields
        known = cls.model_fields
        return {k: v for k, v in fields.items() if v not in (None, "") or k not in known}


class Keyed(Section):
    api_key_env: str | None = None
    api_key_file: str | None = None  # launchd gives a service none of the shell's variables


class Upstream(Keyed):
    base_url: Url | None = None
    refresh_prices: bool = False


class Provider(Keyed):
    url: Url | None = None
    model: str = "auto"
    local: bool = False
    max_state_chars: int = Field(default=4000, ge=100)
    timeout: Seconds | None = None
    temperature: Amount = 0

    @property
    def stays_here(self) -> bool:
        return self.local or self.url is None


class NamedProvider(NamedTuple):
    name: str
    settings: Provider


class Escalate(Section):
    provider: Name
    below: Share = 0.6


class DecisionSettings(Section):
    provider: str = "laya"
    shadow: str | Literal[False] = False  # YAML reads `off` as false
    private: Literal["local_only", "prefer_local", "ignore"] = "local_only"
    confidence_threshold: Share = 0.8
    risk_offset: float = Field(default=0, ge=-2, le=2)
    providers: dict[Name, Provider] = {}
    escalate: Escalate | None = None

    def main_provider(self, offline: bool) -> NamedProvider:
        return self.named(self.provider, offline) or self._any_local()

    def local_provider(self, offline: bool) -> NamedProvider:
        main = self.main_provider(offline)
        return main if main.settings.stays_here else self._any_local()

    def named(self, name: str, offline: bool) -> NamedProvider | None:
        """None if it is remote and the sidecar is offline."""
        if name in self.providers:
            usable = self.providers[name].stays_here or not offline
            return NamedProvider(name, self.providers[name]) if usable else None
        if name != "auto":
            return NamedProvider("laya", Provider())
        remote = None if offline else self._first(stays_here=False)
        return remote or self._any_local()

    def _any_local(self) -> NamedProvider:
        return self._first(stays_here=True) or NamedProvider("laya", Provider())

    def _first(self, stays_here: bool) -> NamedProvider | None:
        listed = map(NamedProvider._make, self.providers.items())
        return next((each for each in listed if each.settings.stays_here == stays_here), None)


class Routing(Section):
    min_skill: tuple[Share, Share, Share, Share] = (0.3, 0.5, 0.7, 0.85)
    risk_bonus: tuple[Share, Share, Share] = (0, 0.05, 0.1)
    est_output_tokens: tuple[Amount, Amount, Amount, Amount] = (300, 800, 2000, 4000)
    load_penalty: Amount = 0
    sticky_ttl: Seconds = 7200
    fallback_model: Name | None = None
    retries: int = Field(default=0, ge=0, le=10)
    reasoning_effort: tuple[Effort, ...] = Field(
        default=("low", "low", "medium", "high"), max_length=4
    )
    explore: Share = 0


class Price(Section):
    """Dollars per million tokens."""

    input: Amount = Field(default=0, alias="in")
    out: Amount = 0


class ChatModel(Keyed):
    id: Name
    price: Price = Price()
    context: int = Field(default=0, ge=0)  # 0: no limit is known
    tools: bool = False
    vision: bool = False
    output_multiplier: Amount = 1
    default_skill: Share = 0.5
    skills: dict[str, Share] = {}
    daily_budget_usd: Amount = 0  # 0: none
    local: bool = False
    base_url: Url | None = None
    anthropic: bool | None = None
    reasoning_field: Literal["reasoning", "reasoning_effort", "none"] | None = None

    @property
    def speaks_anthropic(self) -> bool:
        return self.base_url is None if self.anthropic is None else self.anthropic


class Check(Section):
    enabled: bool = False
    threshold: Share = 0.5
    max_answer_chars: int = Field(default=3000, ge=100)


class Anthropic(Section):
    auto_models: tuple[str, ...] = ()


class Privacy(Section):
    patterns: tuple[Annotated[str, AfterValidator(checked)], ...] = ()
    attachments: Literal["private", "allow"] = "private"
    trusted_hosts: tuple[str, ...] = ()
    timeout: Seconds = 30


class Log(Section):
    store_prompts: bool = False
    retention_days: float = Field(default=90, gt=0)
    max_events: int = Field(default=100_000, gt=0)


class Config(Section):
    listen: str | None = None
    log_path: str | None = None
    upstream: Upstream = Upstream()
    decision: DecisionSettings = DecisionSettings()
    topics: dict[Name, str] = Field(
        default=QUESTIONS["primary_topic"]["criteria"], min_length=1, max_length=100
    )
    routing: Routing = Routing()
    models: tuple[ChatModel, ...] = ()
    check: Check = Check()
    anthropic: Anthropic = Anthropic()
    privacy: Privacy = Privacy()
    log: Log = Log()

    def model(self, name: str) -> ChatModel | None:
        """A configured model, or else one that the upstream may know."""
        listed = next((model for model in self.models if model.id == name), None)
        return listed or (ChatModel(id=name) if self.upstream.base_url else None)

    @model_validator(mode="after")
    def _check_models(self) -> Self:
        for index, model in enumerate(self.models):
            where = f"models.{index} ({model.id})"
            if model.id in (earlier.id for earlier in self.models[:index]):
                raise ValueError(f"{where}: this id appears twice")
            if unknown := model.skills.keys() - self.topics.keys():
                raise ValueError(f"{where}: skills.{min(unknown)} is not one of the topics")
            if model.local:
                self._require_near(where, "base_url", model.base_url)
            elif not (model.base_url or self.upstream.base_url):
                raise ValueError(f"{where}: needs a base_url, or set upstream.base_url")
        if (fallback := self.routing.fallback_model) and not self.model(fallback):
            raise ValueError(f"routing.fallback_model: {fallback} is not one of the models")
        if len(self.routing.reasoning_effort) not in (0, 4):
            raise ValueError("routing.reasoning_effort: needs four entries, or none")
        return self

    @model_validator(mode="after")
    def _check_deciders(self) -> Self:
        decision = self.decision
        for name, provider in decision.providers.items():
            if provider.local and provider.url:
                self._require_near(f"decision.providers.{name}", "url", provider.url)
        known = (*OWN_ENGINE, *decision.providers)
        if decision.provider not in known:
            raise ValueError(f"decision.provider: {decision.provider} is not in decision.providers")
        if decision.shadow not in (False, "off", *known):
            raise ValueError(f"decision.shadow: {decision.shadow} is not in decision.providers")
        if decision.escalate and (name := decision.escalate.provider) not in decision.providers:
            raise ValueError(f"decision.escalate.provider: {name} is not in decision.providers")
        if self.log.store_prompts and decision.private == "ignore":
            raise ValueError(
                "log.store_prompts: would store private text, as decision.private is ignore"
            )
        return self

    def _require_near(self, where: str, key: str, url: str | None) -> None:
        if url is None:
            raise ValueError(f"{where}: local: true needs its own {key}")
        host = urlsplit(url).hostname or ""
        if not is_loopback(host) and host not in map(str.lower, self.privacy.trusted_hosts):
            raise ValueError(
                f"{where}: local: true, but {host} is not loopback. "
                "If private text may go there, list it in privacy.trusted_hosts"
            )
