# SPDX-License-Identifier: GPL-2.0-or-later
"""Drives `domprof top` in tmux, on recordings that grow a second at a time when a test says so."""

import fcntl
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

from made_recording import (CONTEXT, DOMAIN, DOMPROF, EVENT, HOST, IMAGE, KERNEL, LOCATION, SYMBOL,
                            USER, XEN, FolderTest, Recording, block, field, number, recording_file,
                            zstd_frame)
from terminal import Terminal, wait_until

EXAMPLE = Path(__file__).resolve().parent.parent / "data/version-1.data"
TASK, LOSS, TALLY, PROGRESS, DOMAIN_TIME = 4, 12, 13, 14, 15
IDLE = 3
SECOND = 10**9
EPOCH = 1700000000 * SECOND
PERIOD = SECOND // 100  # So one sample a second is 1% of a CPU.
LIVE = "-d 0.1 --window 1"


def raw(name):
    return number(len(name) + 1) + name if isinstance(name, bytes) else name


class Replay:
    """Writes a series as the agent does."""

    def __init__(self, folder, now=1000 * SECOND, host="xen1"):
        folder.mkdir(exist_ok=True)
        self.folder, self.now, self.count, self.chunks = folder, now, 0, None
        self.host = host
        self.switch()

    def write(self, hold_back=0):
        with open(self.path, "ab") as file:
            data = recording_file(self.chunks)
            file.write(data[file.tell():len(data) - hold_back])

    def finish(self):
        self.chunks.append((3, b""))
        self.write()

    def switch(self):
        if self.chunks:
            self.finish()
        self.count += 1
        self.path = self.folder / f"top.20270101T{self.count:06}.000Z"
        self.chunks, self.ids, self.pending, self.tally = [], {}, [], [0, 0]
        self.add(HOST, self.host, "4.17", "AuthenticAMD", 0, 0, 0, 0, self.now, EPOCH + self.now,
                 4, 0, 0, 0, 0, 0)
        self.add(EVENT, "timer", 0, PERIOD, None)
        self.flush_records()
        self.write()

    def add(self, kind, *fields):
        self.pending.append(number(kind) + block(block(b"".join(map(field, fields)))))

    def define(self, kind, *fields):
        ids = self.ids.setdefault(kind, {})
        if fields not in ids:
            self.add(kind, *fields)
        return ids.setdefault(fields, len(ids) + 1)

    def domain(self, name):
        return self.define(DOMAIN, raw(name), bytes(16), 1)

    def flush_records(self):
        groups = b"".join(self.pending)
        self.chunks.append((1, number(len(groups)) + block(zstd_frame(groups))))
        self.pending = []

    def second(self, *loads, waiting=None, lost=0, throttled=0, hold_back=0):
        """A load is a domain, task, function, mode, and count of samples, and may add a period."""
        samples = []
        for domain, comm, function, mode, count, *period in loads:
            task = self.define(TASK, 7, 7, 0, raw(comm), None, 0)
            context = self.define(CONTEXT, self.domain(domain), 0, task, None)
            location = self.define(LOCATION, mode, self.define(IMAGE, "/bin/app", None), 0x400000,
                                   self.define(SYMBOL, raw(function), 0x100), 0x110)
            samples += [((period or [PERIOD])[0] ^ PERIOD, 0, context, location)] * count
        self.now += SECOND
        for domain, percent in (waiting or {}).items():
            self.add(DOMAIN_TIME, self.domain(domain), self.now, SECOND, 0, SECOND * percent // 100)
        if lost:
            self.add(LOSS, 0, 0, self.now - 1, lost)
        self.tally = [self.tally[0] + len(samples) + lost, self.tally[1] + throttled]
        self.add(TALLY, 0, 0, self.tally[0], 0, self.tally[1], 0, 0)
        columns = b"".join(
            number(kind) + number(8) +
            block(zstd_frame(bytes(value >> shift & 255 for shift in range(0, 64, 8)
                                   for value in values)))
            for kind, values in enumerate(zip(*samples), 1))
        self.flush_records()
        head = [0, len(samples), self.now - SECOND // 2, 0]
        self.chunks.append((2, b"".join(map(number, head)) + columns))
        self.add(PROGRESS, self.now, 4, 0, 0)
        self.flush_records()
        self.write(hold_back)


def web(percent):
    return "web", "nginx", "parse", USER, percent


def db(percent):
    return "db", "postgres", "copy", KERNEL, percent


def line(*cells, selected=False):
    return f"^{'>' if selected else '[> ]'} *" + " +".join(map(re.escape, map(str, cells)))


class TopTest(FolderTest):
    program = DOMPROF

    def start(self, options, prefix="", **size):
        """When top has ended, the screen has its status, and whether stty's settings are back."""
        self.terminal = Terminal(self.folder, f"""
            trap : INT QUIT; ulimit -c 0; before=$(stty -g); export TMPDIR={self.folder}
            {prefix} bash -c 'echo $$ >pid; exec "$@"' - {self.program} top {options}
            echo "status $? $([ "$(stty -g)" = "$before" ] && echo restored)"; exec cat""", **size)
        self.addCleanup(self.terminal.close)
        self.wait_for, self.press = self.terminal.wait_for, self.terminal.press

    def restart(self, *arguments, **keywords):
        self.doCleanups()
        self.setUp()
        self.start(*arguments, **keywords)

    def signal(self, number_of_signal):
        os.kill(int((self.folder / "pid").read_text()), number_of_signal)

    def assert_ends(self, status=0):
        screen = self.wait_for(f"status {status} restored")
        self.assertEqual([self.terminal.state(name) for name in ("alternate_on", "cursor_flag")],
                         ["0", "1"])
        return screen


class Browsing(TopTest):
    def test_from_domains_to_instructions_and_back(self):
        self.start(f"-i {EXAMPLE}")
        self.wait_for(line(5.1, 2.2, 2.0, 0.8, "-", "[all]", selected=True),
                      line(3.5, 2.0, 1.0, 0.5, "-", "web"), line(1.2, 0.0, 1.0, 0.2, "-", "db"),
                      r"100 samples, 7 lost \(6.54%\)")
        self.press("Down", "Enter")
        screen = self.wait_for("^Tasks of web", line(2.5, 2.0, 0.0, 0.5, 10, "nginx", "web"),
                               line(1.0, 0.0, 1.0, 0.0, 12, "nginx"), "q quit")
        self.assertNotIn("postgres", screen)
        self.press("j", "l")
        self.wait_for("^Functions of web > nginx 10", line(2.0, 80.0, 40, "user", "parse", "nginx"),
                      line(0.5, 20.0, 10, "xen", "do_mmu", "[xen]"))
        self.press("Down", "Right")
        self.wait_for(line(2.0, 100.0, 40, 402020, "parse+0x20"), "no disassembly: no file")
        self.press("BSpace", "Left")
        self.wait_for("^Tasks of web", "^>.* 10 +nginx")
        self.press("Escape")
        self.wait_for("^Domains", "^>.* web")
        self.press("q")
        self.assert_ends()

    def test_all_rows_at_once(self):
        self.start(f"-i {EXAMPLE}")
        self.press("Enter", "Enter")
        screen = self.wait_for(r"^Functions of \[all\] > \[all\]", "q quit",
                               line(2.0, 39.2, 30, "kernel", "copy"))
        self.assertNotIn("idle_loop", screen)

    def test_sorting_search_help_and_events(self):
        self.start(f"-i {EXAMPLE}")
        self.press("S")
        self.wait_for(r"\*DOMAIN.*\n.*all.*\n.*abcdef.*\n.* db.*\n.* web")
        self.press("/", "D", "b", "Enter")
        self.wait_for("with 'Db'", r"DOMAIN.*\n>.* db.*\n\n")
        self.press("Escape")
        self.wait_for(" web", "^>.* db")
        self.press("/", "q", "q", "Enter", "Enter", "Down", "s")
        self.wait_for("^Domains with 'qq'", r"DOMAIN.*\n\n")
        self.press("BSpace", "?")
        self.wait_for("^WAIT +vCPUs")
        self.press("q", "e")
        self.wait_for("^ibs_op/cnt_ctl=1/, 2.0 s: 2 samples", "100% = all samples",
                      line(100.0, 100.0, 0.0, 0.0, "-", "db"))

    def test_filters_and_span(self):
        self.assertRegex(self.output(f"domprof top -i {EXAMPLE} --mode kernel --time 0,0.5"),
                         r"0\.5 s: 50 samples.*\n.*\(filtered\).*\n.*\n.*\n +2\.0 +0\.0 +2\.0 .* web\n$")

    def test_many_files_without_their_gaps(self):
        for name, start, percent, host in ("a", 10, 20, "x"), ("b", 90, 40, "x"), ("c", 90, 1, "y"):
            replay = Replay(self.folder / name, start * SECOND, host)
            replay.second(web(percent), waiting={"web": percent * 2})
            replay.finish()
        self.assertRegex(self.output("domprof top -i a -i b"),
                         r"(?s)2 files.* 2\.0 s: .* 30\.0 +0\.0 +0\.0 +60\.0 +web")
        self.assertIn("one host", self.run_shell("domprof top -i a -i c", 1).stderr)

    def test_disassembly_is_objdumps(self):
        (self.folder / "app.c").write_text(
            "volatile int sink; void _start(void) { for (;;) sink += sink * 3; }")
        self.output("gcc -O2 -nostdlib -static -Wl,--build-id -o app app.c")
        listing = self.output("objdump -F --disassemble=_start --no-show-raw-insn app")
        offset = int(re.search(r"> \(File Offset: (\w+)\):", listing)[1], 16)
        code = re.findall(r"^ +(\w+):\t(\w+)", listing, re.M)
        hot = offset + int(code[2][0], 16) - int(code[0][0], 16)
        recording = Recording()
        build_id = re.search(r"Build ID: (\w+)", self.output("readelf -n app"))[1]
        for domain, its_id in ("web", build_id), ("other", "00" * 20):
            recording.sample(recording.context(domain), recording.location(
                USER, recording.image("/app", its_id), hot, ("_start", offset)), count=len(domain))
        self.save(recording)
        self.start("-i domprof.data --symfs .")
        self.press("End", "Enter", "Enter", "Down", "Enter")
        self.wait_for(".*\n.*".join(rf"{address} +\+0x\w+ +{name}" for address, name in code),
                      line(37.5, 100.0, 3, code[2][0], selected=True))
        self.press("h", "h", "h", "Home", "Enter", "Enter", "Down", "Enter")
        self.wait_for("no disassembly: several functions or builds", r" 8 +\w+ +_start\+0x")

    def test_sizes(self):
        replay = Replay(self.folder / "series")
        replay.second(*[(f"guest{n}", "a", "f", USER, n) for n in range(1, 61)])
        self.start(f"-i {replay.path}")
        self.press("End")
        self.wait_for(r"^>.* guest1\b", r" guest18\b")
        for width, height, pattern in [(132, 50, r"guest44\b"), (40, 8, r"\ADomains"),
                                       (33, 2, r"\A.*guest2\n>.*guest1\n\Z"), (1, 1, r"\A>\n\Z"),
                                       (80, 24, r"\Adomprof top(.*\n){23}\? help")]:
            self.terminal.resize(width, height)
            self.wait_for(pattern, "^>.* guest1( |$)" if width > 1 else "")
        self.press("PPage")
        self.wait_for(r"^>.* guest19\b")

    def test_colour_only_where_it_is_wanted(self):
        for prefix, has_colour in ("TERM=xterm", True), ("NO_COLOR=1", False), ("TERM=vt100", False):
            with self.subTest(prefix):
                self.restart(f"-i {EXAMPLE}", prefix)
                self.press("Down", "Enter", "F12", "Down")
                self.wait_for("^Tasks of web", "^>.* 10 +nginx")
                colours = re.findall(r"\x1b\[(?:\d+;)*[34][0-8]m", self.terminal.screen(True))
                self.assertEqual(bool(colours), has_colour)

    def test_names_stay_text(self):
        names = {b"</script>": "</script>", b"=1+1": "=1+1", b"%s%n": "%s%n",
                 b"\x1b]2;x\x07\n": r"\x1b]2;x\x07\x0a", b"\xff\xc2\x9b2J": r"\xff\xc2\x9b2J"}
        for locale, wide in ("C.UTF-8", "日本"), ("C", r"\xe6\x97\xa5\xe6\x9c\xac"):
            with self.subTest(locale):
                self.doCleanups()
                self.setUp()
                replay = Replay(self.folder / "series")
                replay.second(*[(name, name, name, USER, 5) for name in [*names, "日本".encode()]],
                              ("日" * 200, "\u0301" * 50, "f" * 60000, USER, 1))
                self.start(f"-i {replay.path}", f"LC_ALL={locale}", width=132)
                for title in "Domains", "Tasks", "Functions", "Instructions":
                    self.wait_for(f"^{title}", "~", *map(re.escape, [*names.values(), wide]))
                    self.press("Enter")
                self.assertNotEqual(self.terminal.state("pane_title"), "x")
                snapshot = self.output(f"domprof top -i {replay.path}")
                self.assertEqual([name for name in names.values() if name not in snapshot], [])

    def test_every_way_out_restores_the_terminal(self):
        for way, status in [("C-c", 0), ("C-\\", 0), (signal.SIGTERM, 0), (signal.SIGHUP, 0),
                            (signal.SIGABRT, 134)]:
            with self.subTest(way):
                self.restart(f"-i {EXAMPLE}")
                self.wait_for("q quit")
                (self.press if isinstance(way, str) else self.signal)(way)
                self.assert_ends(status)

    def test_suspending(self):
        self.start(f"-i {EXAMPLE}", """bash -mc '"$@"; echo suspended; read -r; fg' -""")
        self.wait_for("q quit")
        self.press("C-z")
        self.assertNotIn("q quit", self.wait_for("^suspended"))
        self.press("Enter")
        self.wait_for("q quit")
        self.press("Down")
        self.wait_for("^>.* web")
        self.press("q")
        self.assert_ends()

    def test_terminals_that_cannot_place_text(self):
        self.start(f"-i {EXAMPLE}", "TERM=dumb")
        self.assertRegex(self.assert_ends(), line(3.5, 2.0, 1.0, 0.5, "-", "web")[1:])
        self.restart(f"-i {EXAMPLE}", "TERM=nonesuch")
        self.assertIn("'nonesuch' is not known here", self.assert_ends(1))

    def test_mistakes(self):
        (self.folder / "notes").write_text("not a recording")
        for options, status, message in [
                ("-i none", 1, "cannot open none"), ("--follow none", 1, "cannot open none"),
                ("--follow notes", 1, "not a domprof recording"),
                ("--follow .", 1, "has no readable series"),
                (f"--follow {EXAMPLE} -e cycles", 1, "has no event 'cycles'"),
                (f"-i {EXAMPLE} --domain none", 1, "has no domain 'none'"),
                ("-i a --follow b", 2, "or --follow"), ("-i a -F 99", 2, "are for sampling"),
                ("--follow . -d 0", 2, "--delay takes seconds"),
                ("--follow . --time 1,2", 2, "need a recording")]:
            with self.subTest(options):
                result = self.run_shell(f"domprof top {options}", status)
                self.assertEqual((result.stdout, result.stderr.count("\n")), ("", 1))
                self.assertIn(message, result.stderr)


class Following(TopTest):
    def setUp(self):
        super().setUp()
        self.replay = Replay(self.folder / "series")

    def test_shares_waiting_and_losses(self):
        self.replay.second(web(120), ("web", "nginx", "do_mmu", XEN, 10, 3 * PERIOD), db(40),
                           ("idle", None, "idle_loop", IDLE, 20), lost=10, throttled=10,
                           waiting={"web": 25, "starved": 200})
        self.start(f"--follow series {LIVE}")
        screen = self.wait_for(
            "live, following series", "Busy 190.0%: user 120.0%, kernel 40.0%, Xen 30.0%  Idle 20.0%",
            r"last 1.0 s: 190 samples, 10 lost \(5%\), 5% throttled",
            line(190.0, 120.0, 40.0, 30.0, 225.0, "[all]"), line(150.0, 120.0, 0.0, 30.0, 25.0, "web"),
            line(40.0, 0.0, 40.0, 0.0, 0.0, "db"), line(0.0, 0.0, 0.0, 0.0, 200.0, "starved"))
        self.assertNotIn("idle", screen)
        self.replay.second(web(10), waiting={"web": 1})
        self.wait_for("10 samples, 0 lost, 98% of the time unseen$", line(10.0, 10.0, 0.0, 0.0, 1.0, "web"))

    def test_the_selection_stays_on_its_row(self):
        self.replay.second(web(50), db(10))
        self.start(f"--follow series {LIVE}")
        self.press("Down")
        self.wait_for(r"^>.* web .*\n.* db")
        self.replay.switch()
        self.replay.second(db(70), web(20))
        self.wait_for(r" db .*\n> +20\.0 .* web")
        self.replay.second(db(30))
        self.wait_for(r" 30\.0 .* db .*\n> +0\.0 .* web")
        self.press("Enter", "Enter")
        self.wait_for("^Functions of web")
        self.replay.second(db(30), web(5))
        self.assertNotIn("copy", self.wait_for(line(5.0, 100.0, 5, "user", "parse"), "q quit"))

    def test_a_window_spans_files_with_other_ids(self):
        self.replay.second(web(90))
        self.replay.second(web(10), db(20), waiting={"db": 10})
        self.replay.switch()
        self.replay.second(db(40), web(30), waiting={"db": 30})
        for path in "series", self.replay.path, "series/top.20270101T000001.000Z":
            self.assertRegex(self.output(f"domprof top --follow {path} --window 2"),
                             r" 30\.0 .* 20\.0 +db\n +20\.0 .* web\n$")

    def test_half_a_chunk_waits_for_the_rest(self):
        self.replay.second(web(11))
        self.replay.second(web(22), hold_back=70)
        self.start(f"--follow {self.replay.path} {LIVE}")
        self.wait_for(line(11.0, 11.0), "live")
        self.replay.write()
        self.wait_for(line(22.0, 22.0), "q quit")

    def test_silence_the_end_and_a_reboot(self):
        self.replay.second(web(11))
        self.start("--follow series -d 0.1")
        self.wait_for("STALLED", line(11.0, 11.0))
        self.replay.finish()
        self.wait_for("ENDED", line(11.0, 11.0))
        self.replay.chunks, self.replay.now = None, 5 * SECOND
        self.replay.switch()
        self.replay.second(db(33))
        self.assertNotIn("web", self.wait_for("live", "last 1.0 s", line(33.0, 0.0, 33.0), "q quit"))

    def test_a_file_that_is_recorded_anew(self):
        self.start(f"--follow domprof.data {LIVE}", f"ln {self.replay.path} domprof.data;")
        self.replay.second(web(11))
        self.wait_for(line(11.0, 11.0))
        self.replay.switch()
        self.replay.second(web(22))
        self.replay.path.rename(self.folder / "domprof.data")
        self.wait_for(line(22.0, 22.0))

    def test_pause(self):
        self.replay.second(web(11))
        self.start(f"--follow series {LIVE}")
        self.press("p")
        self.wait_for("PAUSED", line(11.0, 11.0))
        for percent in 22, 33, 44:
            old = self.replay.path
            self.replay.switch()
            old.unlink()
            self.replay.second(web(percent))
        self.press("Enter")
        self.wait_for("^Tasks", line(11.0, 11.0, 0.0, 0.0, 7, "nginx"))
        self.press("Space")
        self.wait_for("live", line(44.0, 44.0, 0.0, 0.0, 7, "nginx"))

    def test_a_filter_may_name_what_comes_later(self):
        self.replay.second(web(11), db(5))
        self.start(f"--follow series {LIVE} --domain web,later")
        self.wait_for("Busy 16.0%", line(11.0, 11.0, 0.0, 0.0, "-", "[all]"))
        self.replay.second(web(11), db(5), ("later", "a", "f", USER, 1))
        self.wait_for(line(12.0, 12.0, 0.0, 0.0, "-", "[all]"))
        self.replay.second(db(5), waiting={"web": 70, "db": 9})
        self.wait_for(line(0.0, 0.0, 0.0, 0.0, 70.0, "[all]"), line(0.0, 0.0, 0.0, 0.0, 70.0, "web"))

    def test_damage_is_told(self):
        self.replay.second(web(11))
        self.start(f"--follow series {LIVE}", width=200)
        self.wait_for(line(11.0, 11.0))
        with open(self.replay.path, "ab") as file:
            file.write(bytes(40))
        self.wait_for("a chunk is damaged")
        self.replay.chunks = None
        self.replay.switch()
        self.replay.second(web(22))
        self.replay.second(web(33))
        self.wait_for(line(33.0, 33.0), "q quit")

    def test_old_files_are_let_go(self):
        self.start(f"--follow series {LIVE}")
        for percent in range(1, 9):
            self.replay.switch()
            self.replay.second(web(percent))
            self.wait_for(f"Busy {percent}.0%")
        descriptors = Path(f"/proc/{int((self.folder / 'pid').read_text())}/fd").iterdir()
        self.assertLessEqual(sum("/series/" in os.readlink(path) for path in descriptors), 2)


class Sampling(TopTest):
    """A script stands in for the agent, and a folder for /run."""

    AGENT = """echo "$@" >arguments; trap 'echo >stopped; exit' TERM; echo 'domprof: hello' >&2
               while :; do sleep 0.05; done"""

    def start_with_agent(self, script, options=""):
        private_run = """unshare -rm sh -c 'mount --bind run /run && exec "$@"' -"""
        (self.folder / "run").mkdir(exist_ok=True)
        if subprocess.run(f"{private_run} true", shell=True, cwd=self.folder, check=False).returncode:
            self.skipTest("needs user namespaces")
        self.program = shutil.copy(DOMPROF, self.folder)
        (self.folder / "domprof-agent").write_text(f"#!/bin/bash\n{script}\n")
        (self.folder / "domprof-agent").chmod(0o755)
        self.start(f"{LIVE} {options}", private_run, width=100)

    def hold_lock(self, *lock_bytes):
        (self.folder / "run").mkdir()
        lock = open(self.folder / "run/domprof.lock", "wb")
        self.addCleanup(lock.close)
        for byte in lock_bytes:
            fcntl.lockf(lock, fcntl.LOCK_EX, 1, byte)

    def publish(self, path):
        (self.folder / "run/new").symlink_to(path)
        (self.folder / "run/new").rename(self.folder / "run/domprof.current")

    def test_own_agent(self):
        self.start_with_agent(self.AGENT, "-e timer,cycles -F 99 -C 0-1 --domain 3 --max-cost 1 "
                                          "--symfs .")
        self.wait_for("starting, own sampler", "^hello")
        [private] = self.folder.glob("domprof-top-*")
        self.assertEqual(private.stat().st_mode & 0o777, 0o700)
        self.assertEqual((self.folder / "arguments").read_text(),
                         f"record -q --switch-output 60s --switch-max-files 2 -o {private}/top -e "
                         "timer,cycles -F 99 -C 0-1 --domain 3 --max-cost 1 --symfs .\n")
        Replay(private).second(web(11))
        self.wait_for("live, own sampler", line(11.0, 11.0, 0.0, 0.0, "-", "web"))
        self.press("C-c")
        self.assertIn("domprof: hello\n", self.assert_ends())
        self.assertEqual([(self.folder / "stopped").exists(), private.exists()], [True, False])

    def test_the_agent_ends_with_a_killed_top(self):
        self.start_with_agent(self.AGENT)
        self.wait_for("^hello")
        self.signal(signal.SIGKILL)
        wait_until((self.folder / "stopped").exists, lambda: "the agent still runs")

    def test_a_closed_terminal_cleans_up(self):
        self.start_with_agent(self.AGENT)
        self.wait_for("^hello")
        self.terminal.tmux("respawn-pane", "-k", "cat")
        wait_until(lambda: not list(self.folder.glob("domprof-top-*")), lambda: "the folder is left")
        self.assertTrue((self.folder / "stopped").exists())

    def test_the_agents_message_is_the_error(self):
        self.start_with_agent(r"printf 'domprof: note\ndomprof: no Xen;\nboot it\n' >&2; exit 2")
        self.assertEqual(self.assert_ends(2).strip(),
                         "domprof: note\ndomprof: no Xen;\nboot it\nstatus 2 restored")
        self.assertEqual(list(self.folder.glob("domprof-top-*")), [])

    def test_a_running_record_is_followed(self):
        self.hold_lock(0, 2)
        first = Replay(self.folder / "first")
        first.second(web(11))
        self.publish(first.path)
        self.start_with_agent(self.AGENT)
        self.wait_for("live, following a running record", line(11.0, 11.0))
        first.finish()
        second = Replay(self.folder / "second", first.now + 10 * SECOND)
        second.second(web(22))
        self.publish(second.path)
        self.wait_for("live", line(22.0, 22.0))
        self.assertFalse((self.folder / "arguments").exists())

    def test_a_dead_agents_link_is_not(self):
        self.hold_lock()
        self.publish(EXAMPLE)
        self.start_with_agent(self.AGENT)
        self.wait_for("starting, own sampler", "^hello")

    def test_the_service_steps_aside_for_other_settings(self):
        self.hold_lock(0, 2)
        self.start_with_agent(self.AGENT, "-F 4999")
        self.wait_for("starting, own sampler", "^hello")

    def test_another_record_does_not(self):
        self.hold_lock(0)
        self.start_with_agent(self.AGENT, "-F 4999")
        self.assertIn("a host has one sampler", self.assert_ends(1))
