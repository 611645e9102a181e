"""The pages in a real browser, by what a person sees."""

import json
import re
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from checkpoints import hub
from sidecar.api.access import Access
from tests.support.browser import CHROMIUM, chromium
from tests.support.routing import send
from tests.support.samples import call
from tests.support.serving import cli
from tests.support.shared import ROOT
from tests.support.upstreams import PRIVATE_WORD

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="chromium is not installed")
expect.set_options(timeout=60_000)

MARKUP = "<img src=x onerror=document.title='owned'>"
LONG_NAME = "a-vendor-with-a-long-name/" + "and-an-even-longer-model" * 3


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def visit(browser):
    """Opens a page at a phone's width. Nothing may overflow, break or come from elsewhere."""
    pages, faults = [], []

    def open_page(url, **options):
        page = browser.new_page(viewport={"width": 320, "height": 700}, **options)
        own = "/".join(str(url).split("/")[:3])
        page.on("pageerror", faults.append)
        page.on("request", lambda sent: sent.url.startswith(own) or faults.append(sent.url))
        page.goto(str(url))
        pages.append(page)
        return page

    yield open_page
    for page in pages:
        assert page.evaluate("document.documentElement.scrollWidth") <= 320
        assert (page.locator("img").count(), faults) == (0, [])
        page.close()


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def tile(page, name):
    return page.locator(".tiles div", has=page.get_by_text(name, exact=True)).locator("dd")


def test_an_example_by_keyboard_alone_and_two_answerers_side_by_side(packed, visit):
    page = visit(packed.base_url, color_scheme="dark")
    expect(page.get_by_text("Laya english is loaded on cpu")).to_be_visible()
    for key in ("Tab", "Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_text("Answered by convaiinnovations/laya in")).to_be_visible()
    page.get_by_label("instant").check()
    press(page, "Ask")
    by_instant = page.locator(".panel", has_text="Answered by laya-sidecar/instant")
    expect(by_instant.get_by_role("listitem").filter(has_text="shipping")).to_contain_text(
        re.compile(r"(9\d|100)%")
    )
    expect(page.get_by_text("Nothing was cut")).to_have_count(2)
    page.get_by_role("link", name="Dashboard").click()
    expect(page.get_by_role("row", name="laya-sidecar/instant")).to_be_visible()


def test_own_questions_errors_cuts_and_the_copied_request(packed, visit):
    page = visit(packed.base_url, permissions=["clipboard-read", "clipboard-write"])
    press(page, "Add a question")
    second = page.get_by_role("group", name="Question 2")
    second.get_by_label("Type").select_option("Score")
    press(page, "Ask")
    expect(page.get_by_text("Type or paste a text")).to_be_visible()
    expect(second.get_by_text("Give at least two")).to_be_visible()
    expect(page.get_by_label("Text", exact=True)).to_be_focused()

    page.get_by_label("Text", exact=True).fill(f'{MARKUP} it\'s $(false) \\n "é" ' + "leak " * 900)
    second.get_by_label("Levels").fill(f"low, {MARKUP}")
    press(page, "Ask")
    expect(page.get_by_text("of the text were cut")).to_have_count(2)
    expect(page.get_by_role("listitem").filter(has_text=MARKUP)).to_be_visible()
    for name, runner in (("curl", ["sh", "-c"]), ("Python", [sys.executable, "-c"])):
        press(page, f"Copy as {name}")
        expect(page.get_by_text("Copied.")).to_be_visible()
        code = page.evaluate("navigator.clipboard.readText()")
        assert "legend" in subprocess.check_output([*runner, code], text=True)


def test_the_dry_run_and_a_download_behind_the_key(world, visit):
    with world.router(access=Access("sesame")) as client, hub._followed("laya/weights") as bar:
        assert "LAYA_SIDECAR_API_KEY" in client.get("/").text
        assert "API key" in client.get("/dashboard").headers["www-authenticate"]
        bar(total=800e6).update(200e6)
        page = visit(client.base_url, http_credentials={"username": "", "password": "sesame"})
        expect(page.get_by_text("Downloading laya/weights: 200 MB of 800 MB")).to_be_visible()
        for prompt, seen in (("a hard crash", "go to dear"), (PRIVATE_WORD, "local: kept local")):
            page.get_by_label("Prompt").fill(prompt)
            press(page, "Show the route")
            expect(page.get_by_text(seen)).to_be_visible()
    assert world.remote.bodies == world.local.bodies == []


def test_an_empty_dashboard_says_what_to_do(world, visit):
    with world.router(models=[], upstream=None, routing=None) as client:
        page = visit(f"{client.base_url}/dashboard")
    expect(page.get_by_text("No decision has been asked for yet")).to_be_visible()
    expect(page.get_by_text("laya-sidecar init")).to_be_visible()


def test_the_dashboard_agrees_with_what_was_sent_also_after_a_restart(world, visit):
    with world.router(log={"store_prompts": True}) as client:
        for body in (call(model="auto"), call(model="auto"), {}):
            client.post("/decisions", json=body)
        send(client, PRIVATE_WORD)
        for number in range(50):
            send(client, f"hello {number}")
        assert "x-evil" not in send(client, MARKUP, model=f"{MARKUP}\r\nX-Evil: 1").headers
        send(client, "hello", model=LONG_NAME)
        world.remote.faults["*"] = 401
        send(client, "hello")
    with world.router() as client:
        page = visit(f"{client.base_url}/dashboard")
    shown = {"decisions answered": "2", "not answered": "1", "served": "53", "failed": "1"}
    assert {name: tile(page, name).inner_text() for name in shown} == shown
    assert tile(page, "saved").inner_text() == f"${50 * 0.018 + 0.02:.4f}"
    for words in ("the decision model found private data", LONG_NAME):
        expect(page.get_by_role("listitem").filter(has_text=words)).to_be_visible()
    expect(page.get_by_text("are in neither: 2")).to_be_visible()


def test_a_report_opens_with_its_conclusion_and_credits_the_real_checkpoint(
    english, visit, tmp_path
):
    examples, source = ROOT / "docs/examples", f"english={english['english']}"
    files = ("--html", tmp_path / "eval.html", "--json", tmp_path / "eval.json")
    questions = ("--questions", examples / "questions.json")
    result = cli("eval", examples / "labelled.csv", *questions, "--checkpoint", source, *files)
    assert result.stdout.startswith(f"{source} got "), result.stderr
    assert list(json.loads((tmp_path / "eval.json").read_text())["answered_by"]) == [source]
    page = visit((tmp_path / "eval.html").as_uri())
    expect(page.locator("main > :first-child")).to_contain_text("answers right")
    expect(page.get_by_text("the expected calibration error")).to_be_visible()
