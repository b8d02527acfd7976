# SPDX-License-Identifier: GPL-2.0-or-later
"""Drives a headless Chromium through chromedriver, and makes pages for it to open."""

import http.client
import json
import os
import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

DOMPROF = Path(os.environ.get("DOMPROF", "build/domprof")).resolve()
MADE_UP_HOST = DOMPROF.parent / "tests/browser/made-up-host"
ENTER, ESCAPE, RIGHT, DOWN = "\ue007", "\ue00c", "\ue014", "\ue015"
SELECT_ALL = "\ue009a\ue000"

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update", "--window-size=1280,1100"]

# Gives the milliseconds from the start of loading until the page has been painted.
AWAIT_PAGE = """
    return (async () => {
        while (document.body.getAttribute("aria-busy") !== "false")
            await new Promise(resolve => setTimeout(resolve, 5));
        await new Promise(resolve => requestAnimationFrame(() => setTimeout(resolve)));
        return performance.now();
    })();
"""


def run(*words):
    return subprocess.run(list(map(str, words)), stdout=subprocess.PIPE, check=True).stdout


def export(recording, *options):
    page = recording.with_suffix(".html")
    page.unlink(missing_ok=True)
    run(DOMPROF, "export", "--format", "html", "-i", recording, "-o", page, *options)
    return page


class Browser:
    def __init__(self):
        if not (shutil.which("chromium") and shutil.which("chromedriver")):
            raise unittest.SkipTest("needs the packages of tests/browser/packages.txt")
        self.folder = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        self.driver = subprocess.Popen(["chromedriver", "--port=0"], stdout=subprocess.PIPE,
                                       text=True, env={**os.environ, "TMPDIR": self.folder.name})
        self.session = ""
        try:
            self.start_session()
        except BaseException:
            self.close()
            raise

    def start_session(self):
        ports = (re.search(r"successfully on port (\d+)", line) for line in self.driver.stdout)
        self.port = int(next(filter(None, ports))[1])
        flags = FLAGS + (["--no-sandbox"] if os.geteuid() == 0 else [])
        started = self.call("/session", capabilities={"alwaysMatch": {
            "goog:chromeOptions": {"binary": shutil.which("chromium"), "args": flags},
            "goog:loggingPrefs": {"browser": "ALL", "performance": "ALL"},
            "timeouts": {"script": 120_000},
        }})
        self.session = f"/session/{started['sessionId']}"

    def close(self):
        try:
            if self.session:
                self.call("", "DELETE")
        finally:
            self.driver.terminate()
            self.driver.wait()
            self.driver.stdout.close()
            self.folder.cleanup()

    def call(self, path, method="POST", /, **body):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=180)
        connection.request(method, self.session + path,
                           json.dumps(body) if method == "POST" else None)
        response = connection.getresponse()
        value = json.load(response)["value"]
        connection.close()
        if response.status != 200:
            raise AssertionError(f"{path}: {value['message']}")
        return value

    def script(self, text, *arguments):
        return self.call("/execute/sync", script=text, args=arguments)

    def wait(self):
        return self.script(AWAIT_PAGE)

    def open(self, page):
        self.call("/url", url=page.as_uri())
        return self.wait()

    def find(self, selector, text=""):
        """The first element whose text starts so, in view."""
        return self.script("""
            const found = [...document.querySelectorAll(arguments[0])]
                .find(element => element.textContent.startsWith(arguments[1]));
            found.scrollIntoView({block: "nearest"});
            return found;""", selector, text)

    def act(self, verb, element, **body):
        self.call(f"/element/{next(iter(element.values()))}/{verb}", **body)

    def click(self, selector, text=""):
        self.act("click", self.find(selector, text))

    def type(self, selector, keys):
        self.act("value", self.find(selector), text=keys)

    def point(self, element, *steps):
        """A step is pixels to the right of the element's middle, "pointerDown" or "pointerUp"."""
        actions = [{"type": step, "button": 0} if isinstance(step, str) else
                   {"type": "pointerMove", "origin": element, "x": step, "y": 0, "duration": 0}
                   for step in steps]
        self.call("/actions", actions=[{"type": "pointer", "id": "mouse", "actions": actions}])

    def texts(self, selector):
        return self.script("return [...document.querySelectorAll(arguments[0])]"
                           ".map(element => element.textContent)", selector)

    def text(self, selector):
        return self.texts(selector)[0]

    def value(self, selector):
        return self.script("return document.querySelector(arguments[0]).value", selector)

    def table(self, selector):
        head, *rows = self.script("""
            return [...document.querySelectorAll(arguments[0] + " tr")]
                .map(row => [...row.cells].map(cell => cell.textContent))""", selector)
        return [dict(zip(head, row)) for row in rows]

    def messages(self):
        """What reached the console since the last call."""
        return [entry["message"] for entry in self.call("/se/log", type="browser")]

    def requests(self):
        """The addresses that were asked for since the last call."""
        events = (json.loads(entry["message"])["message"]
                  for entry in self.call("/se/log", type="performance"))
        return [event["params"]["request"]["url"] for event in events
                if event["method"] == "Network.requestWillBeSent"]
