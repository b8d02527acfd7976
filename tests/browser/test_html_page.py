# SPDX-License-Identifier: GPL-2.0-or-later
"""Uses the HTML pages in Chromium, and compares what they show with the reports."""

import json
import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

from web_driver import (DOMPROF, DOWN, ENTER, ESCAPE, MADE_UP_HOST, RIGHT, SELECT_ALL, Browser,
                        export, run)

PROJECT = Path(__file__).resolve().parents[2]
SCRIPT, IMAGE = "</script><script>alert(1)</script>", "<img src=x onerror=alert(1)>"
HOSTILE_NAMES = {SCRIPT, IMAGE, "=1+1", r"\x1b[31mred\x09\x0a", r"bad\xff\xc3", "__proto__",
                 "<!--&amp;\"'("}
ROUNDING = 0.00501  # Of a percentage with two decimals.

browser = folder = None


def setUpModule():
    global browser, folder
    browser, folder = Browser(), Path(tempfile.mkdtemp())
    unittest.addModuleCleanup(browser.close)
    unittest.addModuleCleanup(shutil.rmtree, folder)


def make(name, *words, samples=12_000, cpus=4, tasks=400, stacks=20, seed=1):
    run(MADE_UP_HOST, folder / name, samples, cpus, tasks, stacks, seed, *words)
    return folder / name


def number(text):
    return float(re.search(r"\d[\d,.]*", text)[0].replace(",", ""))


def printable(name):
    return re.sub(r"[\x00-\x1f]", lambda match: f"\\x{ord(match[0]):02x}", name)


class PageTest(unittest.TestCase):
    def open(self, page):
        self.page = page
        browser.requests()
        browser.open(page)

    def tearDown(self):
        self.assertEqual(browser.messages(), [])
        self.assertEqual(set(browser.requests()), {self.page.as_uri()})

    def report(self, *options, command=("report",)):
        return json.loads(
            run(DOMPROF, *command, "--format", "json", "-i", self.recording, *options))

    def assert_rows(self, shown, rows, keys, share):
        """`keys` maps the page's titles to the report's keys."""
        by_name = {tuple(printable(row[key]) for key in keys.values()): row for row in rows}
        self.assertEqual(len(shown), min(len(rows), 15))
        for line, same_rank in zip(shown, rows):
            row = by_name[tuple(line[title] for title in keys)]
            self.assertAlmostEqual(number(line[share]), row["percent"], delta=ROUNDING)
            self.assertAlmostEqual(number(line[share]), same_rank["percent"], delta=ROUNDING)
            if "Samples" in line:
                self.assertEqual(number(line["Samples"]), row["samples"])
            line["row"] = row

    def assert_as_report(self, *options):
        report = self.report(*options)
        self.assertEqual(number(browser.text("#total")), report["samples"])
        self.assertIn(f"all · 100.00%, {report['samples']:,} samples",
                      browser.text("#frame-details"))
        self.assert_rows(browser.table("#functions"), report["rows"],
                         {"Domain": "domain", "Task": "comm", "Mode": "mode", "Function": "sym"},
                         "Own share")
        self.assert_rows([line for line in browser.table("#domains") if number(line["Share"])],
                         self.report("-s", "domain", *options)["rows"], {"Domain": "domain"},
                         "Share")

    def set_span(self, start, end):
        browser.type("#from", SELECT_ALL + start + ENTER)
        browser.type("#to", SELECT_ALL + end + ENTER)

    def frames(self, selector=""):
        return browser.texts(f"#flame g{selector}:not(.narrow) div")

    def lane_shares(self):
        return dict(zip(browser.texts("#lanes .lane > :first-child"),
                        map(number, browser.texts("#lanes .lane > :last-child"))))


class OneRecording(PageTest):
    @classmethod
    def setUpClass(cls):
        cls.recording = make("host.data", "ibs", "uneven")
        cls.exported = export(cls.recording)

    def setUp(self):
        self.open(self.exported)

    def test_totals_and_summary(self):
        self.assert_as_report()
        self.assertEqual(browser.text("#flame-note") + browser.text("#functions-note"), "")
        for text in "<i>made-up</i>", "3.00 s", "12000 taken", "500 lost", "throttled", "sampler":
            self.assertIn(text, browser.text("#summaries"))
        browser.click("#merging button", "All")
        self.assert_rows(browser.table("#functions"), self.report("-s", "mode,sym")["rows"],
                         {"Mode": "mode", "Function": "sym"}, "Own share")

    def test_dragged_span_is_that_of_time(self):
        browser.point(browser.find("#overview .plot"), 200, "pointerDown", -100, "pointerUp")
        start, end = browser.value("#from"), browser.value("#to")
        self.assertTrue(1 < float(start) < 1.5 < float(end) < 2.5, (start, end))
        self.assert_as_report("--time", f"{start},{end}")
        browser.click("#reset")
        self.assertEqual(browser.text("#total"), "11,500 samples")

    def test_filters_combine(self):
        browser.click("#domain option", "__proto__")
        self.assert_as_report("--domain", "__proto__")
        self.set_span("0.5", "2")
        browser.click("#modes button", "user")
        self.assert_as_report("--domain", "__proto__", "--time", "0.5,2", "--mode", "kernel,xen")

    def test_filters_of_the_command(self):
        options = "--time", "1.003,2.5", "--cpu", "1,2", "--domain", "=1+1"
        self.page = export(Path(shutil.copy(self.recording, folder / "part.data")), *options)
        self.open(self.page)
        self.assert_as_report(*options)
        self.assertEqual(browser.texts("#domain option"), ["All", "=1+1"])

    def test_lanes_losses_and_waiting(self):
        self.set_span("1", "3")
        waits = browser.table("#domains")[0]
        self.assertEqual([waits["Running"], waits["Waiting"], waits["Waiting share"]],
                         ["0.60 s", "0.20 s", "25.00%"])
        browser.click("#lanes button", IMAGE)
        browser.click("#lane-kinds button", "CPUs")
        shares = self.lane_shares()
        for row in self.report("-s", "cpu", "--time", "1,3", "--domain", IMAGE)["rows"]:
            self.assertAlmostEqual(shares[f"CPU {row['cpu']}"], row["percent"], delta=ROUNDING)
        (lane, left, width), = browser.script("""
            return [...document.querySelectorAll("#lanes [data-kind=lost]")].map(mark =>
                [mark.closest(".lane").firstChild.textContent, mark.style.left, mark.style.width])
            """)
        self.assertEqual(lane, "CPU 0")
        self.assertAlmostEqual(number(left), 100 / 3, delta=1)
        self.assertAlmostEqual(number(width), 100 / 6, delta=1)

    def test_search_counts_a_sample_once(self):
        name = "a_function_with_a_name_7"
        lines = run(DOMPROF, "script", "--format", "json", "-e", "timer", "-i", self.recording)
        samples = [json.loads(line) for line in lines.splitlines()]
        matched = sum(sample["period"] for sample in samples
                      if any(name in frame["sym"] for frame in sample["stack"]))
        browser.type("#flame", "/" + name.upper())
        self.assertAlmostEqual(number(browser.text("#matches")),
                               100 * matched / sum(sample["period"] for sample in samples),
                               delta=ROUNDING)
        self.assertEqual({name in frame for frame in self.frames(".matched")}, {True})

    def test_zoom_by_mouse_and_by_keys(self):
        domains = {row["domain"]: row["samples"] for row in self.report("-s", "domain")["rows"]}
        browser.click("#flame g", "=1+1")
        self.assertEqual(self.frames(".fade"), ["all"])
        self.assertIn(f" {domains['=1+1']:,} samples", browser.text("#frame-details"))
        browser.type("#flame", ESCAPE + DOWN + RIGHT + ENTER)
        self.assertRegex(browser.text("#frame-details"),
                         f"^{re.escape(IMAGE)}.* {domains[IMAGE]:,} s")
        browser.type("#flame", DOWN + ENTER)
        self.assertEqual(self.frames(".fade"), ["all", IMAGE])
        browser.click("#unzoom")
        self.assertEqual(self.frames(".fade"), [])

    def test_names_stay_text(self):
        self.assertLess(HOSTILE_NAMES, set(browser.texts("#domain option")))
        self.assertLess(HOSTILE_NAMES, set(browser.texts("#lanes button")))
        self.assertLess(HOSTILE_NAMES, set(self.frames("[data-kind=owner]")))
        self.assertIn(SCRIPT, self.frames("[data-kind=user]"))
        for selector in "#flame g", "#lanes .plot":
            browser.point(browser.find(selector, SCRIPT if "flame" in selector else ""), 0)
            self.assertIn(SCRIPT, browser.text("#tip"))
        browser.type("#search", "\"'(")
        self.assertEqual(set(self.frames(".matched")), {"<!--&amp;\"'("})
        self.assertEqual(browser.texts("img, i, b, :is(header, nav, main, #tip) script"), [])

    def test_policy_stops_other_scripts(self):
        browser.script("""document.body.append(Object.assign(
            document.createElement("script"), {textContent: "document.title = 'ran'"}))""")
        self.assertEqual(browser.script("return document.title"), "host.data – domprof")
        self.assertRegex(*browser.messages(), "Content Security Policy")

    def test_ibs_tables_follow_the_filter(self):
        self.set_span("0.5", "2")
        browser.click("#domain option", SCRIPT)
        options = "--time", "0.5,2", "--domain", SCRIPT
        for unit, rank, counts in (("op", "lost_cycles", ["dc_miss", "br_misp", "dtlb_l1m_l2m"]),
                                   ("fetch", "latency", ["ic_miss", "itlb_miss"])):
            browser.click("#event option", f"ibs_{unit}")
            browser.wait()
            report = self.report("-s", "domain,comm,symoff", *options, command=("ibs", unit))
            shown = browser.table("#instructions")
            self.assert_rows(shown, report["rows"], {"Task": "comm", "Instruction": "symoff"}, rank)
            for line in shown:
                for name in *counts, "lat_mean":
                    self.assertAlmostEqual(number(line[name]), line["row"][name], delta=0.51)
            self.assertEqual([number(line["Samples"]) for line in browser.table("#latencies")],
                             [count for name, count in report["latency"].items()
                              if re.match(r"lat_\d", name)])
            if unit == "op":
                self.assertEqual(
                    {line["Source"]: number(line["Samples"]) for line in browser.table("#sources")},
                    {row["mem"]: row["samples"] for row in
                     self.report("-s", "mem", *options, command=("mem",))["rows"]})


class OtherShapes(PageTest):
    def test_large_host_folds_and_keeps_totals(self):
        self.recording = make("large.data", "uneven", samples=600_000, cpus=512, tasks=10_000,
                              stacks=50_000)
        self.open(export(self.recording))
        self.assertLess(self.page.stat().st_size, 5_000_000)
        self.assertIn("folded into [rare]", browser.text("#flame-note"))
        self.set_span("0.2", "0.9")
        browser.click("#modes button", "xen")
        options = "--time", "0.2,0.9", "--mode", "user,kernel"
        self.assert_as_report(*options)
        task = self.report("-s", "domain,comm", "--limit", "1", *options)["rows"][0]
        browser.type("#flame", DOWN + DOWN)
        self.assertIn(f" {task['samples']:,} samples", browser.text("#frame-details"))
        browser.click("#lane-kinds button", "CPUs")
        browser.script("document.getElementById('lanes').scrollTop = 1e6")
        browser.wait()
        self.assertEqual(browser.texts("#lanes .lane > :first-child")[-1], "CPU 511")
        browser.click("#lane-kinds button", "Tasks")
        browser.type("#lane-search", " 107 ")
        self.assertEqual(list(self.lane_shares()), [f"task_7 107 · {SCRIPT}"])

    def test_hosts_stay_apart(self):
        self.recording = make("first.data", cpus=2)
        more = "-i", make("second.data", "second", cpus=3, seed=2)
        self.open(export(self.recording, *more))
        self.assertEqual(number(browser.text("#total")), self.report(*more)["samples"])
        browser.click("#lane-kinds button", "CPUs")
        shares = self.lane_shares()
        for row in self.report(*more, "-s", "host,cpu")["rows"]:
            self.assertAlmostEqual(shares[f"CPU {row['cpu']} ({row['host']})"], row["percent"],
                                   delta=ROUNDING)
        browser.click("#domain option", "=1+1 (second)")
        self.assertEqual(number(browser.text("#total")),
                         self.report(*more, "--domain", "=1+1", "--host", "second")["samples"])

    def test_unknowns_and_an_empty_span(self):
        self.recording = Path(shutil.copy(PROJECT / "tests/data/version-1.data", folder))
        self.open(export(self.recording))
        self.assertEqual(browser.text("#total"), "100 samples")
        self.assert_rows(browser.table("#domains"), self.report("-s", "domain")["rows"],
                         {"Domain": "domain"}, "Share")
        self.set_span("1.8", "")
        self.assertEqual(browser.text("#flame"), "No samples pass.")
        browser.type("#flame", DOWN + ENTER)


class TwoRecordings(PageTest):
    def compare(self, old, new):
        page = folder / f"{new.stem}-diff.html"
        run(DOMPROF, "diff", "--format", "html", "-o", page, old, new)
        self.open(page)

    def test_changes_are_matched_by_name(self):
        self.compare(make("old.data", samples=200_000, tasks=1),
                     make("new.data", "changed", samples=100_000, tasks=1, seed=2))
        self.assertEqual(set(self.frames("[data-kind=more]")), {"slowed", "fresh"})
        self.assertIn("vanished", browser.text("#flame-note"))
        rows = {line["Function"]: line for line in browser.table("#functions")}
        self.assertEqual([rows["gone"]["Relative"], rows["fresh"]["Relative"]], ["vanished", "new"])
        self.assertAlmostEqual(number(rows["slowed"]["Change"]), 4, delta=0.5)
        self.assertNotIn("gone", self.frames())
        browser.click("#widths button", "Old")
        self.assertIn("gone", self.frames("[data-kind=less]"))

    def test_noise_stays_grey(self):
        for words in [], ["bursty"]:
            self.compare(make("one.data", *words, samples=60_000),
                         make(f"other{len(words)}.data", *words, samples=20_000, seed=2))
            self.assertEqual(self.frames("[data-kind=same]"), self.frames())
            self.assertGreater(len(self.frames()), 100)
            self.assertEqual(browser.text("#functions"), "None changed by more than noise.")


class Libraries(unittest.TestCase):
    def test_are_as_released(self):
        subprocess.run(["sha256sum", "--quiet", "-c", "SHA256SUMS"], check=True,
                       cwd=PROJECT / "decode/html/vendor")
