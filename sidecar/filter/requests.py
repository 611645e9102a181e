"""The bodies that the filter's routes take. A field's description is what its refusal says."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from sidecar.core.errors import RequestError
from sidecar.wire.exact import Number

MOST_PATTERNS, MOST_TOOLS, MOST_SKILLS, REQUEST_CHARS = 256, 512, 512, 20_000
DEFAULT_BUDGET_MS, LONGEST_BUDGET_MS = 2000, 600_000


def _array(kind: str, most: int) -> Any:
    return Field(max_length=most, description=f"must be an array of at most {most} {kind}")


def _up_to(most: int) -> Any:
    return Field(ge=0, le=most, description=f"must be a number from 0 to {most:,}")


_FLOAT = BeforeValidator(lambda value: float(value.text) if isinstance(value, Number) else value)
Text = Annotated[str, Field(description="must be a string")]
Patterns = Annotated[list[str], _array("strings", MOST_PATTERNS)]


class Body(BaseModel):
    model_config = ConfigDict(strict=True, frozen=True, defer_build=True)

    @classmethod
    def read(cls, body: dict[str, Any]) -> Self:
        """A null counts as absent, except as the payload."""
        given = {k: value for k, value in body.items() if value is not None or k == "payload"}
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            name = str(error.errors()[0]["loc"][0])
            raise RequestError((name,), cls.model_fields[name].description or "") from None


class TaskBody(Body):
    request: str = Field(
        max_length=REQUEST_CHARS,
        description=f"is required, as a string of at most {REQUEST_CHARS:,} characters",
    )
    history: Any = None
    tools: Annotated[list[dict[str, Any]], _array("objects", MOST_TOOLS)] = []
    tool: Text = ""
    keep: Patterns = []
    threshold: Annotated[float | None, _FLOAT, _up_to(1)] = None


class FilterBody(TaskBody):
    payload: Any = Field(description="is required")
    scorer: Literal["", "auto", "embedding", "rules", "laya"] = Field(
        default="auto", description="must be one of auto, embedding, rules, laya"
    )
    budget_ms: Annotated[float, _FLOAT, _up_to(LONGEST_BUDGET_MS)] = DEFAULT_BUDGET_MS
    restore_with: Text = ""


class SkillsBody(TaskBody):
    skills: Annotated[list[dict[str, Any]], _array("{name, description}", MOST_SKILLS)]


class RestoreBody(Body):
    handle: str = Field(
        min_length=1, description="is required; a payload that was not trimmed has none"
    )
    paths: Patterns = []
