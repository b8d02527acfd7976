# SPDX-License-Identifier: GPL-2.0-or-later
"""One boot, from starting QEMU to collecting what came out.

dom0/init is the other end. On the control port it says "up", and at last "exit STATUS" or
"no-guests"; "stop" from here makes it end the command and send what it has.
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
FAULT = re.compile(rb"Panic on CPU \d+|Hardware Dom\d+ (?:crashed|halted|shutdown)|"
                   rb"(?:Assertion '.*' failed|Xen BUG|Xen WARN) at [^\r\n]*")


class TimedOut(LabError):
    pass


class _Session:
    def __init__(self, qemu, control, work, files):
        self._qemu = qemu
        self._control = control
        self._work = work
        self._console, self._stdout, self._stderr = files
        self._console_text = b""
        self._console_searched = 0
        self._messages = b""

    def _relay(self):
        for source, sink in ((self._stdout, sys.stdout), (self._stderr, sys.stderr)):
            shutil.copyfileobj(source, sink.buffer)
            sink.buffer.flush()
        self._console_text += self._console.read()

    def _with_console(self, message):
        self._relay()
        console = tail(self._console_text.replace(b"\r", b"").decode(errors="replace"))
        return f"{message}. The console log ends:\n{console}"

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
            self._relay()
            self._check_console()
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
            if self._messages:
                self._control.sendall(b"stop\n")
                self._wait(STOP_SECONDS)
            raise TimedOut(self._with_console(f"timed out after {timeout_seconds} s (--timeout)"))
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
        return _Session(qemu, ours["control"], work, files).status(options.timeout)
