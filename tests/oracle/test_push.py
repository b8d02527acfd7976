# SPDX-License-Identifier: GPL-2.0-or-later
"""Runs `domprof push` against a stand-in for Pyroscope on loopback. Go's pprof reads what came."""

import base64
import gzip
import os
import queue
import shutil
import ssl
import subprocess
import threading
import time
import unittest
from collections import Counter, defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import made_recording as made
from made_recording import KERNEL, USER
from timed_recording import (DOMAIN_TIME, EXAMPLE, HOSTILE, PERIOD_NS, READERS, START_NS,
                             TimedRecording, hostile_recording, pprof_stacks)

HANG = "hang"
PROMTOOL = READERS / "usr/bin/promtool"


def fields(message):
    """A protobuf message's numbers and byte strings, by field."""
    found, position = defaultdict(list), 0

    def varint():
        nonlocal position
        value = shift = 0
        while True:
            byte = message[position]
            position += 1
            value |= (byte & 127) << shift
            shift += 7
            if byte < 128:
                return value

    while position < len(message):
        tag, value = varint(), varint()
        if tag & 7 == 2:
            value, position = message[position:position + value], position + value
        found[tag >> 3].append(value)
    return found


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        (series,) = map(fields, fields(self.rfile.read(int(self.headers["Content-Length"])))[1])
        self.labels = {label[1][0].decode(): label[2][0].decode()
                       for label in map(fields, series[1])}
        (self.profile,) = (fields(upload)[1][0] for upload in series[2])
        self.time = time.monotonic()
        status, headers = self.server.answers.pop(0) if self.server.answers else (200, {})
        self.server.requests.put(self)
        if status == HANG:
            self.rfile.read(1)
            return
        body = f"you sent {self.headers['Authorization']}".encode() if status != 200 else b""
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


def small_recording(*domains):
    recording = TimedRecording()
    for domain in domains:
        recording.sample(recording.task(domain, "task"), recording.function(KERNEL, "f", 0))
    return recording


class PushTest(made.FolderTest):
    def setUp(self):
        super().setUp()
        (self.folder / "in").mkdir()
        self.server = self.serve()
        self.url = f"http://127.0.0.1:{self.server.server_port}"

    def serve(self, context=None):
        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        server.answers, server.requests = [], queue.Queue()
        if context:
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        self.addCleanup(server.server_close)
        self.addCleanup(server.shutdown)
        return server

    def path(self, minute):
        return self.folder / f"in/host.20270102T12{minute:02}00.000Z"

    def answer(self, *statuses):
        self.server.answers = [(status, {}) for status in statuses]

    def push(self, options="", status=0):
        return self.run_shell(f"domprof push --once --pyroscope {self.url} --prometheus a.prom "
                              f"{options} in", status).stderr

    def requests(self):
        return [self.server.requests.get() for _ in range(self.server.requests.qsize())]

    def domains(self):
        return [request.labels["service_name"] for request in self.requests()]

    def metrics(self):
        lines = (self.folder / "a.prom").read_text().splitlines()
        return {name.removeprefix("domprof_"): float(value)
                for name, value in (line.rsplit(" ", 1) for line in lines if line[0] != "#")}

    def assert_metrics(self, **expected):
        self.assertEqual({name: self.metrics()[name] for name in expected}, expected)


@unittest.skipUnless(shutil.which("go"), "Go is not installed")
class Profiles(PushTest):
    def stacks(self, request):
        (self.folder / "sent").write_bytes(request.profile)
        return pprof_stacks(self.folder / "sent", ["mode"])

    def test_each_domain_has_a_profile(self):
        shutil.copy(EXAMPLE, self.path(0))
        self.push("--tenant ops --label rack=r=1")
        requests = {request.labels["service_name"]: request for request in self.requests()}
        web = requests["web"]
        self.assertEqual(len(requests), 5)
        self.assertEqual((web.path, web.headers["Content-Type"], web.headers["X-Scope-OrgID"]),
                         ("/push.v1.PusherService/Push", "application/proto", "ops"))
        self.assertEqual(web.labels, {"__name__": "process_cpu", "service_name": "web",
                                      "host": "xen1", "rack": "r=1"})
        self.assertEqual(self.stacks(requests["db"]),
                         {("kernel", "copy", "postgres"): 20 * PERIOD_NS,
                          ("xen", "xen`do_mmu", "postgres"): 5 * PERIOD_NS})
        self.assertEqual(sum(self.stacks(request).total() for request in requests.values()),
                         110 * PERIOD_NS)

    def test_a_large_domain_stays_within_the_limits_and_keeps_its_total(self):
        for minute, (count, name_bytes) in enumerate([(17000, 8), (1500, 2000)]):
            recording = TimedRecording()
            task = recording.task("web", "task")
            for index in range(count):
                recording.sample(task, recording.function(USER, f"f{index}".ljust(name_bytes, "x"),
                                                          index * 16))
            recording.sample(task, recording.function(USER, "hot", count * 16), count=50)
            recording.save(self.path(minute))
            self.push()
            (request,) = self.requests()
            profile = gzip.decompress(request.profile)
            self.assertLessEqual(len(profile), 2_000_000)
            self.assertLessEqual(len(fields(profile)[2]), 16000)
            stacks = self.stacks(request)
            self.assertEqual(stacks.total(), (count + 50) * PERIOD_NS)
            self.assertEqual(stacks["user", "hot", "task"], 50 * PERIOD_NS)
            self.assertIn((None, "[other]"), stacks)

    def test_names_stay_text(self):
        hostile_recording().save(self.path(0))
        self.push()
        self.assertEqual({request.labels["service_name"]: self.stacks(request)
                          for request in self.requests()},
                         {text: {("user", text, text): PERIOD_NS} for text in HOSTILE.values()})


class Following(PushTest):
    def test_each_file_is_sent_once_even_if_the_clock_goes_back(self):
        small_recording("a", "b").save(self.path(5))
        (self.folder / "in/notes.txt").write_text("no recording")
        self.push()
        self.push()
        small_recording("c").save(self.path(1))
        self.push()
        self.assertEqual(self.domains(), ["a", "b", "c"])
        self.assert_metrics(push_successes_total=3, recordings_total=2)

    def test_a_file_without_an_end_waits_until_it_is_abandoned(self):
        small_recording("killed").save(self.path(0), is_whole=False)
        small_recording("growing").save(self.path(1), is_whole=False)
        self.push()
        self.assertEqual(self.domains(), [])
        for minute in 0, 1:
            os.utime(self.path(minute), (0, time.time() - 60))
        self.push()
        self.assertEqual(self.domains(), ["killed"])
        small_recording("growing", "grown").save(self.path(1))
        self.push()
        self.assertEqual(self.domains(), ["growing", "grown"])

    def test_a_damaged_file_blocks_nothing(self):
        self.path(0).write_text("rubbish")
        os.utime(self.path(0), (0, 0))
        small_recording("a").save(self.path(1))
        self.assertIn("not a domprof recording", self.push())
        self.assertEqual(self.domains(), ["a"])
        self.assert_metrics(recordings_damaged_total=1)

    def test_the_queue_drops_the_oldest(self):
        for minute in range(5):
            small_recording(f"d{minute}").save(self.path(minute))
        self.answer(503)
        self.assertIn("queue is full", self.push("--queue 3 --retries 0", 1))
        self.assert_metrics(push_dropped_recordings_total=2, push_queued_recordings=3)
        self.path(2).unlink()
        self.push()
        self.assertEqual(self.domains(), ["d2", "d3", "d4"])
        self.assert_metrics(push_dropped_recordings_total=3, push_queued_recordings=0,
                            push_successes_total=2, recordings_total=5)

    def test_the_service_follows_drops_and_stops(self):
        small_recording("a").save(self.path(0))
        self.answer(503)
        options = f"--pyroscope {self.url} --prometheus a.prom --state state --retries 0 in"
        with subprocess.Popen([made.DOMPROF, "push", *options.split()], cwd=self.folder,
                              stderr=subprocess.DEVNULL) as service:
            try:
                self.server.requests.get(timeout=60)
                self.assertIn("another `domprof push`", self.push("--state state", 1))
                small_recording("b").save(self.path(1))
                self.assertEqual(self.server.requests.get(timeout=60).labels["service_name"], "b")
            finally:
                service.terminate()
        self.assertEqual(service.returncode, 0)
        self.assert_metrics(push_successes_total=1, push_dropped_profiles_total=1)

    def test_mistakes_are_refused(self):
        (self.folder / "other").write_text("[mine]\n")
        self.assertIn("no state", self.push("--state other", 1))
        self.assertEqual((self.folder / "other").read_text(), "[mine]\n")
        self.assertIn("say where to", self.run_shell("domprof push in", 2).stderr)
        for options in ("--label x", "--label a-b=c", "--label service_name=x", "--queue 0",
                        "--label a=1 --label a=2", "--pyroscope 127.0.0.1", "--prometheus a.txt",
                        "--pyroscope file:///dev/null", "--tenant $'a\\nb'"):
            self.push(options, 2)


class Failures(PushTest):
    def setUp(self):
        super().setUp()
        small_recording("a", "b").save(self.path(0))

    def test_what_is_retried(self):
        for status in 408, 429, 500, 503, HANG:
            with self.subTest(status):
                self.answer(status)
                self.push(f"--state state-{status} --timeout {1 if status == HANG else 60}")
                self.assertEqual(self.domains()[:2], ["a", "a"])

    def test_waits_double_and_heed_the_server(self):
        self.server.answers = [(429, {"Retry-After": 2}), (503, {})]
        self.push()
        first, second, third, _ = (request.time for request in self.requests())
        self.assertGreaterEqual(second - first, 2)
        self.assertGreaterEqual(third - second, 1)
        self.assert_metrics(push_failures_total=2, push_successes_total=2)

    def test_a_refused_profile_is_dropped(self):
        self.answer(400)
        self.assertIn("answered 400: you sent", self.push(status=1))
        self.push()
        self.assertEqual(self.domains(), ["a", "b"])
        self.assert_metrics(push_dropped_profiles_total=1)

    def test_the_next_run_goes_on_within_a_file(self):
        self.answer(200, 401)
        self.assertIn("check the credentials", self.push(status=1))
        self.push()
        self.assertEqual(self.domains(), ["a", "b", "b"])

    def test_credentials_reach_only_the_server(self):
        (self.folder / "secret").write_bytes(b"me:hunter2\r\n")
        token = base64.b64encode(b"me:hunter2").decode()
        other = self.serve()
        self.server.answers = [
            (400, {}), (307, {"Location": f"http://127.0.0.1:{other.server_port}/"})]
        messages = self.push("--basic-auth-file secret", 1)
        self.assertIn("redirects are not followed", messages)
        messages += self.push(f"--pyroscope {self.url.replace('//', '//me:hunter2@')}", 2)
        self.assertNotRegex(messages, f"hunter2|{token}")
        self.assertTrue(other.requests.empty())
        self.push("--bearer-token-file secret")
        self.assertEqual([request.headers["Authorization"] for request in self.requests()],
                         [f"Basic {token}", f"Basic {token}", "Bearer me:hunter2"])

    def test_plain_http_carries_no_credentials_off_the_host(self):
        (self.folder / "secret").write_text("token")
        # Still the stand-in, but in a spelling that push does not know as loopback.
        self.url = self.url.replace("127.0.0.1", "127.1")
        self.assertIn("use an https URL", self.push("--bearer-token-file secret", 2))
        self.assertEqual(self.requests(), [])

    @unittest.skipUnless(shutil.which("openssl"), "openssl is not installed")
    def test_certificates_are_verified(self):
        self.run_shell("openssl req -x509 -newkey ed25519 -nodes -keyout key -out certificate "
                       "-subj /CN=test -addext subjectAltName=IP:127.0.0.1")
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.folder / "certificate", self.folder / "key")
        self.server = self.serve(context)
        self.url = f"https://127.0.0.1:{self.server.server_port}"
        self.assertIn("--ca-file", self.push(status=1))
        self.assertEqual(self.domains(), [])
        self.push("--ca-file certificate")
        self.assertEqual(self.domains(), ["a", "b"])


class Prometheus(PushTest):
    def count(self):
        self.run_shell("umask 077; domprof push --once --prometheus a.prom in")

    def test_totals_grow_across_runs(self):
        shutil.copy(EXAMPLE, self.path(0))
        self.count()
        self.assert_metrics(samples_taken_total=115, samples_lost_total=8, samples_throttled_total=1,
                            sampler_cpu_seconds_total=0.008, agent_cpu_seconds_total=0.016,
                            recorded_seconds_total=2, last_recording_timestamp_seconds=1700000002)
        recording = small_recording("db")
        for waiting_ns in 250_000_000, 1_500_000_000:
            recording.add(DOMAIN_TIME, recording.domain("db"), START_NS, 10**9, 5, waiting_ns)
        recording.save(self.path(1))
        self.count()
        self.assert_metrics(**{'cpu_seconds_total{domain="db",mode="kernel"}': 0.021,
                               'cpu_seconds_total{domain="web",mode="xen"}': 0.01,
                               'waiting_seconds_total{domain="db"}': 1.75})
        self.assertEqual((self.folder / "a.prom").stat().st_mode & 0o777, 0o644)

    def test_label_sets_are_bounded(self):
        small_recording(*(f"d{index}" for index in range(300))).save(self.path(0))
        self.count()
        seconds = Counter({name: value for name, value in self.metrics().items() if "{" in name})
        self.assertEqual(len(seconds), 257)
        self.assertAlmostEqual(seconds.total(), 0.3)

    @unittest.skipUnless(PROMTOOL.exists(), "promtool is not installed")
    def test_promtool_takes_any_names(self):
        hostile_recording().save(self.path(0))
        self.count()
        self.run_shell(f"{PROMTOOL} check metrics < a.prom")
        self.assertEqual(sum("{" in name for name in self.metrics()), len(HOSTILE))
