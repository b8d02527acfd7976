# SPDX-License-Identifier: GPL-2.0-or-later
"""One boot, from starting QEMU to collecting what came out.

dom0/init is the other end. On the control port it repeats "up" until the command has "begun", and at
last says "exit STATUS" or "no-guests"; "stop" from here makes it end the command and send what it has.
"""

import contextlib
import re
import select
import shutil
import socket
import subprocess
import sys
import threading
import time

from . import machine, peek
from .host import LabError, require, run, tail

POLL_SECONDS = 0.05
STOP_SECONDS = 10  # For a dom0 that still works to hand over /out after the time-out.
LAST_WORDS_SECONDS = 0.5  # For Xen to finish its message.
SILENT_SECONDS = 90  # Before the command, this long without an "up" is a stall.
FAULT = re.compile(rb"Panic on CPU \d+|Hardware Dom\d+ (?:crashed|halted|shutdown)|"
                   rb"(?:Assertion '.*' failed|Xen BUG|Xen WARN) at [^\r\n]*")


class TimedOut(LabError):
    pass


class Stalled(LabError):
    """The machine stopped before the command began, so nothing that is under test has run."""


class _Session:
    def __init__(self, qemu, sockets, work, files):
        self._qemu = qemu
        self._control = sockets["control"]
        self._inspector = sockets["inspector"]
        self._work = work
        self._console, self._stdout, self._stderr = files
        self._console_text = b""
        self._console_searched = 0
        self._messages = b""
        self._heard_at = time.monotonic()

    def _relay(self):
        for source, sink in ((self._stdout, sys.stdout), (self._stderr, sys.stderr)):
            shutil.copyfileobj(source, sink.buffer)
            sink.buffer.flush()
        self._console_text += self._console.read()

    def _with_console(self, message):
        self._relay()
        console = tail(self._console_text.replace(b"\r", b"").decode(errors="replace"))
        return f"{message}. The console log ends:\n{console}"

    def _cpu_states(self):
        """Where each CPU is, which is all that a machine that hangs can tell."""
        self._inspector.sendall(b"info registers -a\n")
        time.sleep(LAST_WORDS_SECONDS)
        answer = b""
        with contextlib.suppress(OSError):
            answer = self._inspector.recv(1 << 20, socket.MSG_DONTWAIT)
        return "".join(f"\n{line.decode()}" for line in re.findall(rb"[RE]IP=[^\r\n]*", answer))

    def _check_start(self):
        if b"begun" not in self._messages and time.monotonic() - self._heard_at > SILENT_SECONDS:
            raise Stalled(self._with_console(f"dom0 was silent for {SILENT_SECONDS} s before the "
                                             "command began") + self._cpu_states())

    def _check_console(self):
        if fault := FAULT.search(self._console_text, self._console_searched):
            time.sleep(LAST_WORDS_SECONDS)
            raise LabError(self._with_console(f"Xen failed: {fault[0].decode(errors='replace')}"))
        self._console_searched = self._console_text.rfind(b"\n") + 1

    def _wait(self, seconds):
        """Return dom0's last message, or None if it has not come in time."""
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            if select.select([self._control], [], [], POLL_SECONDS)[0]:
                with contextlib.suppress(ConnectionResetError):
                    self._messages += self._control.recv(4096)
                self._heard_at = time.monotonic()
            self._relay()
            self._check_console()
            self._check_start()
            if verdict := re.search(rb"^(exit \d+|no-guests)\n", self._messages, re.MULTILINE):
                return verdict[1].decode()
            if self._qemu.poll() is not None:
                complaints = tail((self._work / "qemu.log").read_text(errors="replace"))
                raise LabError(self._with_console(
                    f"{complaints}\nQEMU ended early, with status {self._qemu.returncode}".strip()))
        return None

    def status(self, timeout_seconds):
        verdict = self._wait(timeout_seconds)
        if verdict is None:
            cpus = self._cpu_states()
            if self._messages:
                self._control.sendall(b"stop\n")
                self._wait(STOP_SECONDS)
            raise TimedOut(self._with_console(f"timed out after {timeout_seconds} s (--timeout)") + cpus)
        if verdict == "no-guests":
            raise LabError("a guest did not start, so the command was not run")
        return int(verdict.split()[1])


def _collect(work, out):
    logs = out / "lab-logs"
    logs.mkdir(parents=True, exist_ok=True)
    shutil.copy(work / machine.CONSOLE_LOG, logs / "xen.log")
    archive = work / machine.OUT_TAR
    if archive.exists() and archive.stat().st_size:
        run("tar", "--extract", "--no-same-owner", "--no-overwrite-dir", "--touch",
            "--file", archive, "--directory", out)


def boot(options, initramfs, work):
    """Return the command's exit status."""
    require("setpriv")
    with contextlib.ExitStack() as stack:
        ours, qemu_fds = {}, {}
        for name in machine.SOCKETS:
            ours[name], qemu_end = map(stack.enter_context, socket.socketpair())
            qemu_fds[name] = qemu_end.fileno()
        argv = machine.command(options, initramfs, work, qemu_fds)
        files = [stack.enter_context(open(work / name, "w+b", buffering=0))
                 for name in (machine.CONSOLE_LOG, machine.STDOUT, machine.STDERR)]
        log = stack.enter_context(open(work / "qemu.log", "wb"))
        if options.out:
            stack.callback(_collect, work, options.out)
        # The parent-death signal covers the one case that the callback cannot: SIGKILL.
        qemu = stack.enter_context(subprocess.Popen(
            ["setpriv", "--pdeathsig", "KILL", *argv], cwd=work, pass_fds=[*qemu_fds.values()],
            stdin=subprocess.DEVNULL, stdout=log, stderr=log))
        stack.callback(qemu.kill)
        if options.own_core:
            machine.give_own_core(qemu, options.cpus - 1)
        threading.Thread(target=peek.serve, args=(ours["peek"], ours["monitor"], work),
                         daemon=True).start()
        return _Session(qemu, ours, work, files).status(options.timeout)
