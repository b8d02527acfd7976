# SPDX-License-Identifier: GPL-2.0-or-later
"""The pager, colour and progress, on a pseudo-terminal."""

import contextlib
import os
import pty
import re
import select

import installed  # For its search path.
from made_recording import DOMPROF, KERNEL, USER, XEN, FolderTest, Recording

COLOUR = re.compile(r"\033\[\d*m")
HANG_SECONDS = 120


class Terminal:
    """A shell command with a terminal of its own."""

    def __init__(self, command, folder):
        self.text = ""
        self.pid, self.fd = pty.fork()
        if self.pid == 0:
            os.chdir(folder)
            os.execve("/bin/sh", ["sh", "-c", command],
                      {"TERM": "xterm", "HOME": str(folder),
                       "PATH": f"{folder}:{DOMPROF.parent}:{os.environ['PATH']}"})

    def _read(self):
        assert select.select([self.fd], [], [], HANG_SECONDS)[0], f"it hangs after: {self.text!r}"
        self.text = (self.text + os.read(self.fd, 65536).decode()).replace("\r\n", "\n")

    def expect(self, pattern):
        while not re.search(pattern, self.text):
            self._read()

    def finish(self):
        with contextlib.suppress(OSError):  # The terminal's other side is closed.
            while True:
                self._read()
        os.close(self.fd)
        return os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])


class Manners(FolderTest):
    def setUp(self):
        super().setUp()
        recording = Recording()
        context = recording.context("web\033[31m")
        for mode, count in (XEN, 5900), (KERNEL, 90), (USER, 10):
            recording.sample(context, recording.location(mode, recording.image("a"), 1), count=count)
        self.save(recording)
        self.add_less('echo "paged with $LESS"; cat')

    def add_less(self, script):
        (self.folder / "less").write_text(f"#!/bin/sh\n{script}\n")
        (self.folder / "less").chmod(0o755)

    def on_terminal(self, command, status=0):
        """A slow machine may show progress, which these tests are not about."""
        terminal = Terminal(command, self.folder)
        self.assertEqual(terminal.finish(), status, terminal.text)
        return terminal.text.rpartition("\r\033[K")[2]

    def test_a_terminal_gets_a_pipes_text_with_colour(self):
        text = self.on_terminal("domprof --no-pager report")
        self.assertEqual(COLOUR.sub("", text), self.output("domprof report"))
        for coloured in (r"\033\[1mpercent.*sym\033\[m\n", r"\033\[31m +98.33%", r"\033\[32m +1.50%",
                         r"\n +0.17%", r"\033\[35mxen\033\[m", r"web\\x1b\[31m"):
            self.assertRegex(text, coloured)

    def test_a_pipe_or_a_file_gets_no_pager_and_no_colour(self):
        self.on_terminal("domprof report | cat >piped; domprof report >file")
        for name in "piped", "file":
            self.assertEqual((self.folder / name).read_text(), self.output("domprof report"))

    def test_colour_can_be_refused_and_is_for_text_only(self):
        for command in ("NO_COLOR=1 domprof report", "TERM=dumb domprof report",
                        "domprof report --format json", "domprof report --format csv"):
            self.assertNotIn("\033", self.on_terminal(command), command)

    def test_less_is_the_default_and_lets_colour_pass(self):
        self.assertRegex(self.on_terminal("domprof report"), r"^paged with -R -FSX\n# Host")
        self.assertRegex(self.on_terminal("LESS=i domprof script"), r"^paged with -R i\n")

    def test_the_user_chooses_the_pager(self):
        self.assertEqual(self.on_terminal("PAGER='echo one' domprof report"), "one\n")
        self.assertEqual(self.on_terminal("PAGER=no DOMPROF_PAGER='echo two' domprof report"), "two\n")
        for command in ("PAGER=cat domprof report", "PAGER=less DOMPROF_PAGER= domprof report",
                        "domprof report --no-pager", "TERM=dumb domprof report"):
            self.assertRegex(self.on_terminal(command), r"^# Host", command)

    def test_leaving_the_pager_early_is_no_failure(self):
        self.assertGreater(len(self.output("domprof script")), 1 << 17)
        self.assertEqual(self.on_terminal("PAGER=true domprof script"), "")

    def test_a_missing_pager_is_named(self):
        self.assertIn("cannot run the pager 'lses'", self.on_terminal("PAGER=lses domprof report", 1))

    def test_a_warning_comes_after_the_pager(self):
        text = self.on_terminal("truncate -s -1 domprof.data; PAGER='cat; echo left' domprof report")
        self.assertRegex(text, r"left\ndomprof: warning: .* cut short .*\n$")

    def test_after_ctrl_c_it_waits_for_the_pager(self):
        self.add_less("trap '' INT; read -r _; echo ready; read -r _ </dev/tty; echo left")
        terminal = Terminal("trap : INT; domprof script; echo ended with $?", self.folder)
        terminal.expect("ready")
        os.write(terminal.fd, b"\x03")
        terminal.expect(r"\^C")
        os.write(terminal.fd, b"q\n")
        terminal.finish()
        self.assertRegex(terminal.text, r"left\n+ended with 130\n$")

    def test_long_work_shows_progress_and_erases_it(self):
        os.mkfifo(self.folder / "slow")
        terminal = Terminal("domprof import slow", self.folder)
        with open(self.folder / "slow", "wb", buffering=0) as pipe:
            pipe.write(b"PERFILE")
            terminal.expect(r"domprof: [1-9]\d* s, reading slow")
        self.assertEqual(terminal.finish(), 1)
        self.assertRegex(terminal.text, r"\r\033\[Kdomprof: slow is not a perf.data.*\n$")

    def test_a_log_gets_no_progress(self):
        self.on_terminal("{ echo PERFILE; sleep 1.5; } | domprof import - 2>log", 1)
        self.assertRegex((self.folder / "log").read_text(), r"^domprof: standard input is not .*\n$")
