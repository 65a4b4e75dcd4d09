"""Start `clinie review` on a test's study, and drive it over HTTP or through Chromium."""

import http.client
import json
import os
import shutil
import subprocess
import sys
from contextlib import closing, contextmanager
from dataclasses import dataclass
from urllib.parse import parse_qs, urlsplit

NOTES = {
    "P-1": "Reports sedation since the increase.",
    "P-2": "Feels groggy all morning.",
    "P-3": "Denies sedation.",
    "P-4": "Seen in the lighthouse annex today. She slumps over at the table.",
    "P-5": "Her mother has sedation.",
    "P-6": "Walks daily. <img src=x onerror=alert(1)> <b>Eats well.</b>",
}
_CHROMIUM_FLAGS = (
    "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update"
)


@dataclass
class ReviewClient:
    process: subprocess.Popen
    url: str

    @property
    def token(self):
        return parse_qs(urlsplit(self.url).query)["token"][0]

    def send_request(self, method, path, body=None, headers=None):
        with closing(http.client.HTTPConnection(urlsplit(self.url).netloc)) as connection:
            connection.request(method, path, body, {"X-Token": self.token} if headers is None else headers)
            response = connection.getresponse()
            return response, response.read()

    def post_action(self, action, view=None, status=200, **request):
        """POST `action` and return the JSON response. `view`, an earlier response, supplies label, queue and item."""
        context = {name: (view["label"] or {}).get(name, "") for name in ("category", "label")} if view else {}
        context |= {"queue": view["queue"]} if view else {}
        context |= {name: view["item"][name] for name in ("code", "page")} if view and view["item"] else {}
        response, content = self.send_request("POST", f"/do/{action}", json.dumps(context | request))
        assert response.status == status, content
        return json.loads(content)


@contextmanager
def start_review_server(root, reviewer="first"):
    """Yield a client for a new review server. It is killed on exit, so every test checks that writes are durable."""
    command = [sys.executable, "-m", "clinie", "review", "--no-browser", "--reviewer", reviewer]
    with subprocess.Popen(command, cwd=root, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = process.stdout.readline().strip()
            assert url, process.stderr.read()
            yield ReviewClient(process, url)
        finally:
            process.kill()


def has_chromium():
    return bool(shutil.which("chromium") and shutil.which("chromedriver"))


def launch_chromium(width=1440, height=900):
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    root_flags = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    for flag in (
        "--headless",
        "--disable-sync",
        f"--window-size={width},{height}",
        *_CHROMIUM_FLAGS.split(),
        *root_flags,
    ):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    return webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver")))


def wait_until_idle(browser):
    from selenium.webdriver.support.wait import WebDriverWait

    WebDriverWait(browser, 120, 0.02).until(lambda _: browser.execute_script("return state.view && !isBusy()"))


def type_keys(browser, *keys):
    from selenium.webdriver import ActionChains

    for key in keys:
        ActionChains(browser).send_keys(key).perform()
        wait_until_idle(browser)
