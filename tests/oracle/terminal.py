# SPDX-License-Identifier: GPL-2.0-or-later
"""A real terminal emulator, tmux, on a socket of its own."""

import os
import re
import subprocess
import time

PATIENCE_SECONDS = 30


def wait_until(look, complaint):
    """Returns the first true result of look()."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (result := look()):
        if time.monotonic() > deadline:
            raise AssertionError(complaint())
        time.sleep(0.03)
    return result


class Terminal:
    def __init__(self, folder, command, width=80, height=24):
        """Runs a shell command in `folder`, which gets the socket too."""
        self.socket = f"{folder}/tmux.socket"
        self.tmux("new-session", "-d", "-x", str(width), "-y", str(height), "-c", str(folder),
                  "bash", "-c", command, ";", "set", "-s", "escape-time", "0")

    def tmux(self, *arguments):
        variables = {"PATH": os.environ["PATH"], "LC_ALL": "C.UTF-8"}
        return subprocess.run(["tmux", "-S", self.socket, "-f", "/dev/null", *arguments],
                              env=variables, stdin=subprocess.DEVNULL, capture_output=True,
                              encoding="utf-8", check=True, timeout=PATIENCE_SECONDS).stdout

    def screen(self, with_attributes=False):
        return self.tmux("capture-pane", "-p", *["-e", "-N"] * with_attributes)

    def wait_for(self, *patterns):
        """Returns the first screen that matches them all."""
        def look():
            screen = self.screen()
            return all(re.search(pattern, screen, re.M) for pattern in patterns) and screen
        return wait_until(look, lambda: f"no {patterns} on the screen:\n{self.screen()}")

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def resize(self, width, height):
        self.tmux("resize-window", "-x", str(width), "-y", str(height))

    def state(self, name):
        return self.tmux("display-message", "-p", f"#{{{name}}}").strip()

    def close(self):
        self.tmux("kill-server")
