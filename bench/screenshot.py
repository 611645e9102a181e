"""Writes the README's picture of the home page: python -m bench.screenshot"""

import os
import tempfile

from sidecar.cli.options import PRELOADED
from tests.support.browser import chromium
from tests.support.serving import serving
from tests.support.shared import ROOT

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ["LAYA_SIDECAR_HOME"] = home
        with serving({}, packs=True, preload=PRELOADED) as client, chromium() as browser:
            page = browser.new_page(viewport={"width": 1100, "height": 900})
            page.goto(str(client.base_url))
            page.get_by_role("button", name="Support ticket").click()
            page.get_by_text("Answered by").wait_for()
            page.screenshot(path=ROOT / "docs/home.png")
