"""The vendors' own clients, unchanged."""

import asyncio
import json
import shutil
import subprocess

import openai
import openrouter
import pytest
import typesafe_sdk

from tests.support.samples import QUESTIONS, call
from tests.support.shared import gateway_calls


@pytest.fixture
def url(client, monkeypatch):
    url = str(client.base_url).rstrip("/")
    monkeypatch.setenv("TYPESAFE_BASE_URL", url)
    monkeypatch.setenv("TYPESAFE_API_KEY", "unused")
    return url


def test_typesafe_sdk_with_zstd(url, client):
    state = "The boiler is leaking. " * 60  # over the size at which the SDK compresses
    with typesafe_sdk.TypeSafeClient(compression="zstd") as sdk:
        reply = sdk.system_one(state=state, questions=QUESTIONS)
        names = [model.name for model in sdk.models.list().models]
        with pytest.raises(typesafe_sdk.TypeSafeError, match="laya-multilingual"):
            sdk.system_one(state=state, questions=QUESTIONS, model="laya-multilingal")
        with pytest.raises(typesafe_sdk.TypeSafeError, match="stars"):
            sdk.system_one(state=state, questions={"stars": {"type": "score", "criteria": [1, 2]}})
    plain = client.post("/v1/systemone", json=call(state)).json()["answers"]
    assert reply.nouls["refund"].noul == plain["refund"]["noul"]
    assert reply.choices["trade"].probabilities == plain["trade"]["probabilities"]
    assert reply.scores["urgency"].legend == {0: "later", 1: "today", 2: "now"}
    assert reply.request_id.startswith("req_")
    assert {"jev-latest", "laya"} <= set(names)


def test_typesafe_sdk_on_the_gateways_prompts(url):
    with typesafe_sdk.TypeSafeClient() as sdk:
        replies = [(body, sdk.system_one(**body)) for body in gateway_calls()]
    assert all(reply.answers.keys() == body["questions"].keys() for body, reply in replies)
    assert [reply.model for _, reply in replies].count("convaiinnovations/laya-multilingual") == 5


def test_a_burst_of_60_is_all_answered_without_retries(url):
    async def burst():
        once = typesafe_sdk.RetryPolicy(max_retries=0)
        async with typesafe_sdk.AsyncTypeSafeClient(retry=once, timeout=60) as sdk:
            asked = (
                sdk.system_one(state=f"Flat {n} is cold.", questions=QUESTIONS) for n in range(60)
            )
            return await asyncio.gather(*asked)

    replies = asyncio.run(burst())
    assert len({reply.request_id for reply in replies}) == 60
    assert all(reply.answers.keys() == QUESTIONS.keys() for reply in replies)


def test_openai_client(url, client):
    questions = [
        {"type": "predicate", "name": "refund", "instructions": "Is money asked for?"},
        {"type": "choice", "instructions": "Send?", "choices": [{"value": True}, {"value": "no"}]},
        {
            "type": "score",
            "instructions": [{"type": "input_text", "text": "How soon?"}],
            "levels": [{"label": "later"}, {"label": "today"}, {"label": "now"}],
        },
    ]
    messages = [{"role": "user", "content": [{"type": "input_text", "text": call()["state"]}]}]
    with openai.OpenAI(base_url=f"{url}/v1", api_key="x", _strict_response_validation=True) as sdk:
        reply = sdk.decisions.create(model="laya", input=messages, questions=questions)
        assert "laya" in [model.id for model in sdk.models.list()]
        with pytest.raises(openai.BadRequestError) as refused:
            sdk.decisions.create(model="nonesuch", input="x", questions=questions)
    plain = client.post("/v1/systemone", json=call()).json()["answers"]
    predicate, choice, score = reply.answers
    assert (predicate.name, predicate.probability) == ("refund", plain["refund"]["noul"])
    assert [option.value for option in choice.probabilities] == [True, "no"]
    assert score.score == plain["urgency"]["score"]
    assert reply.usage.total_tokens == reply.usage.input_tokens > 0
    assert refused.value.param == "model"


def test_openrouter_client(url):
    with openrouter.OpenRouter(api_key="unused", server_url=url) as sdk:
        reply = sdk.alpha.decisions.create(**call(model="typesafe/jev-latest"), server_url=url)
        with pytest.raises(openrouter.errors.BadRequestResponseError, match="unknown model"):
            sdk.alpha.decisions.create(**call(model="nonesuch"), server_url=url)
    assert reply.answers.keys() == QUESTIONS.keys()
    assert reply.usage.cost == 0


@pytest.mark.skipif(not shutil.which("npm"), reason="npm is not installed")
def test_npm_sdk(url, client, tmp_path):
    install = ["npm", "install", "--ignore-scripts", "--prefix", ".", "@typesafe-ai/sdk@0.7.0"]
    subprocess.run(install, cwd=tmp_path, check=True, capture_output=True, timeout=120)
    script = f"""
        import {{ TypeSafeClient }} from "@typesafe-ai/sdk";
        const reply = await new TypeSafeClient().systemOne({json.dumps(call())});
        console.log(JSON.stringify(reply.answers));
    """
    node = ["node", "--input-type=module", "-e", script]
    printed = subprocess.run(node, cwd=tmp_path, check=True, capture_output=True, timeout=60).stdout
    assert json.loads(printed) == client.post("/v1/systemone", json=call()).json()["answers"]
