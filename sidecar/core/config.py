"""The keys of config.yaml: system-one-router's, plus `privacy` and `log`."""

import re
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self, TypeVar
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
from sidecar.core.answerers import is_auto
from sidecar.core.gateway import QUESTIONS
from sidecar.core.patterns import checked

UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}
ZEROS: tuple[object, ...] = (0, "0", "0s", [])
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
Effort = Literal["", "none", "minimal", "low", "medium", "high", "xhigh", "max"]
Protocol = Literal["openai", "anthropic", "responses"]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)
    unset_by_zero: ClassVar[tuple[str, ...]] = ()  # as in system-one-router, where 0 is no value

    @model_validator(mode="before")
    @classmethod
    def _empty_is_absent(cls, fields: Any) -> Any:
        if not isinstance(fields, dict):
            return fields
        known = cls.model_fields
        given = {k: v for k, v in fields.items() if v not in (None, "") or k not in known}
        return {k: v for k, v in given.items() if k not in cls.unset_by_zero or v not in ZEROS}


class Keyed(Section):
    api_key_env: str | None = None
    api_key_file: str | None = None  # launchd gives a service none of the shell's variables


class Upstream(Keyed):
    base_url: Url | None = None
    refresh_prices: bool = False


class Provider(Keyed):
    unset_by_zero = ("max_state_chars", "timeout")

    url: Url | None = None
    model: str = "auto"
    local: bool = False
    max_state_chars: int = Field(default=4000, ge=100)
    timeout: Seconds | None = None
    temperature: Amount = 0

    @property
    def stays_here(self) -> bool:
        return self.local or self.url is None

    @property
    def is_own_best(self) -> bool:
        """This sidecar, left to pick its best answerer."""
        return self.url is None and is_auto(self.model)


class NamedProvider(NamedTuple):
    name: str
    settings: Provider


class Escalate(Section):
    provider: Name
    below: Share = 0.6


class DecisionSettings(Section):
    unset_by_zero = ("confidence_threshold",)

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
    unset_by_zero = ("min_skill", "risk_bonus", "est_output_tokens", "sticky_ttl")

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
    cache_read: Amount | None = None  # None: as `in`
    cache_write: Amount | None = None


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
    responses: bool = True
    stream_usage: bool = True
    reasoning_field: Literal["reasoning", "reasoning_effort", "none"] | None = None

    @property
    def is_priced(self) -> bool:
        return self.local or bool(self.price.model_fields_set)

    def speaks(self, protocol: Protocol) -> bool:
        if protocol == "anthropic":
            return self.base_url is None if self.anthropic is None else self.anthropic
        return protocol == "openai" or self.responses


Entry = TypeVar("Entry", ChatModel, Provider)


class Check(Section):
    unset_by_zero = ("threshold", "max_answer_chars")

    enabled: bool = False
    threshold: Share = 0.5
    max_answer_chars: int = Field(default=3000, ge=100)
    min_complexity: int = Field(default=0, ge=0, le=3)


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
        """A configured model, a variant of one, or else one that the upstream may know."""
        if listed := self.listed(name):
            return listed if listed.id == name else listed.model_copy(update={"id": name})
        return ChatModel(id=name) if self.upstream.base_url else None

    def listed(self, name: str) -> ChatModel | None:
        """Also for OpenRouter's variants, such as `:nitro`. A local model's tag is no variant."""
        by_id = {model.id: model for model in self.models}
        while name not in by_id and ":" in name:
            name = name.rpartition(":")[0]
            by_id = {key: model for key, model in by_id.items() if not model.local}
        return by_id.get(name)

    def account(self, name: str) -> str:
        """Whose budget a call to this model counts against."""
        return listed.id if (listed := self.listed(name)) else name

    def when(self, offline: bool) -> "Config":
        """Offline, only loopback is local: a trusted host is another machine all the same."""
        if not offline:
            return self

        def near(entry: Entry, url: str | None) -> Entry:
            far = url and not is_loopback(urlsplit(url).hostname or "")
            return entry.model_copy(update={"local": False}) if far else entry

        providers = {name: near(each, each.url) for name, each in self.decision.providers.items()}
        decision = self.decision.model_copy(update={"providers": providers})
        models = tuple(near(model, model.base_url) for model in self.models)
        return self.model_copy(update={"decision": decision, "models": models})

    @model_validator(mode="before")
    @classmethod
    def _lift_check(cls, fields: Any) -> Any:
        """system-one-router has `check` under `routing`."""
        routing = fields.get("routing") if isinstance(fields, dict) else None
        if not isinstance(routing, dict) or "check" not in routing:
            return fields
        if "check" in fields:
            raise ValueError("check: appears both at the top and under routing")
        rest = {key: value for key, value in routing.items() if key != "check"}
        return fields | {"routing": rest, "check": routing["check"] or {}}

    @model_validator(mode="after")
    def _check_models(self) -> Self:
        for index, model in enumerate(self.models):
            where = f"models.{index} ({model.id})"
            if model.id in (earlier.id for earlier in self.models[:index]):
                raise ValueError(f"{where}: this id appears twice")
            if unknown := model.skills.keys() - self.topics.keys():
                raise ValueError(f"{where}: skills.{min(unknown)} is not one of the topics")
            if model.local:
                self._require_near(where, "base_url", model.base_url, model.id)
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
                self._require_near(
                    f"decision.providers.{name}", "url", provider.url, provider.model
                )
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

    def _require_near(self, where: str, key: str, url: str | None, model: str) -> None:
        if model.lower().endswith(("-cloud", ":cloud")):
            raise ValueError(
                f"{where}: local: true, but Ollama passes {model} on to its hosted service. "
                "Remove local: true"
            )
        if url is None:
            raise ValueError(f"{where}: local: true needs its own {key}")
        host = urlsplit(url).hostname or ""
        if not is_loopback(host) and host not in map(str.lower, self.privacy.trusted_hosts):
            raise ValueError(
                f"{where}: local: true, but {host} is not loopback. "
                "If private text may go there, list it in privacy.trusted_hosts"
            )
