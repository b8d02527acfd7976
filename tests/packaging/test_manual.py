# SPDX-License-Identifier: GPL-2.0-or-later
"""What `make install` puts beside the programs: man pages, completion and units."""

import os
import re
import shlex
import subprocess
import unittest

from installed import ROOT, make, prefix, run, scratch_folder
from made_recording import USER, Recording
from manual import interface
from test_terminal import Terminal

NOBODY = 65534


class Installed(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.share = prefix() / "share"
        cls.domprof = prefix() / "bin/domprof"
        cls.interface = interface.read(cls.domprof, prefix() / "bin/domprof-build-payload")
        cls.folder = scratch_folder()
        recording = Recording()
        recording.sample(recording.context("web"), recording.location(USER, recording.image("a"), 1))
        recording.save(cls.folder / "domprof.data")

    def refusal(self, *arguments):
        result = subprocess.run([self.domprof, *arguments], cwd=self.folder, capture_output=True,
                                text=True, check=False)
        self.assertEqual(result.returncode, 2, result.stderr)
        return result.stderr


class ManPages(Installed):
    def render(self, page):
        return run("man", "--warnings=w", "-M", self.share / "man", page,
                   env={"PATH": os.environ["PATH"], "MANWIDTH": "200", "LC_ALL": "C.UTF-8"})

    def test_each_page_has_all_options_and_examples_of_its_help(self):
        pages = {name: run(self.domprof, name, "--help") for name in self.interface.commands}
        pages["build-payload"] = run(prefix() / "bin/domprof-build-payload", "--help")
        for name, text in pages.items():
            with self.subTest(name):
                page = self.render(f"domprof-{name}")
                self.assertRegex(page, r"(?s)^DOMPROF.*\nDESCRIPTION\n.*\nOPTIONS\n.*\nEXAMPLES\n")
                self.assertNotIn("troff:", page)
                for flag in re.findall(r"(?m)^ {2,6}(?:-\w, )?(--[\w-]+)", text):
                    self.assertRegex(page, rf"(?m)^ +(-\w, )?{flag}\b")
                for example in re.findall(r"(?m)^  (domprof.*)", text):
                    self.assertIn(example, page)
                self.assertIn(f"domprof-{name}(", self.render("domprof"))

    def test_the_pages_of_the_manual_that_they_name_are_installed(self):
        for page in self.share.glob("man/*/*"):
            for name in re.findall(r"docs/[\w-]+\.md", page.read_text().replace("\\-", "-")):
                self.assertTrue((self.share / "doc/domprof" / name).exists(), f"{page.name}: {name}")

    def test_the_builders_examples_parse(self):
        for _, line in self.interface.builder.examples:
            program, *arguments = shlex.split(line)
            run(prefix() / "bin" / program, *arguments, "--help")
            for flag in (word for word in arguments if word.startswith("-")):
                self.interface.builder.option(flag)


class Choices(Installed):
    """A refusal lists what the program's own table holds."""

    def assert_choices(self, command, flag, listed, *arguments):
        names = re.split(r",? or |,? ", re.search(listed, self.refusal(command, *arguments, flag, "?"))[1])
        self.assertCountEqual(self.interface.commands[command].option(flag).choices, names)

    def test_keys(self):
        self.assert_choices("report", "--sort", r"the keys are (.*)")

    def test_events(self):
        self.assert_choices("record", "--event", r"use (.*), or r and")

    def test_formats(self):
        for command, *arguments in ["report"], ["script"], ["diff", "a", "b"], ["export", "-o", "a"]:
            self.assert_choices(command, "--format", r"takes (.*), and not", *arguments)


class Completion:
    def test_it_completes(self):
        for typed, completed in {
            "domprof repo": "report",
            "domprof --no-pager repo": "report",
            "domprof report --chil": "--children",
            "domprof record --switch-o": "--switch-output",
            "domprof report -s srcl": "srcline",
            "domprof report -s mem,cgr": "mem,cgroup",
            "domprof report --mode ker": "kernel",
            "domprof record -e ibs_f": "ibs_fetch",
            "domprof report --format=cs": "csv",
            "domprof export --format fire": "firefox",
            "domprof diff --ibs fe": "fetch",
            "domprof ibs fe": "fetch",
            "domprof ibs op --metr": "--metrics",
            "domprof report -i dompr": "domprof.data",
            "domprof diff dompr": "domprof.data",
            "domprof-build-payload --pack": "--package",
        }.items():
            with self.subTest(typed):
                self.assertRegex(self.complete(typed), rf"(^|[ =]){re.escape(completed)}[ ,=]?$")

    def press_tab(self, shell, setup, typed):
        """The line after a Tab, which Ctrl-A and some more typing then turn into an echo."""
        terminal = Terminal(f"PS1='ready> ' exec {shell}", self.folder)
        terminal.expect("ready> ")
        os.write(terminal.fd, f"{setup}; PS1=set''up\n".encode())
        terminal.expect("setup")
        os.write(terminal.fd, f"{typed}\t\x01echo line''=\x05; exit\n".encode())
        terminal.finish()
        return re.search(r"line=(.*)", terminal.text)[1]


class Bash(Completion, Installed):
    def complete(self, typed):
        script = self.share / "bash-completion/completions" / typed.split()[0]
        return self.press_tab("bash --norc", f". {script}", typed)


class Zsh(Completion, Installed):
    def complete(self, typed):
        setup = f"fpath+={self.share}/zsh/site-functions; autoload compinit; compinit -u; bindkey -e"
        return self.press_tab("zsh -f", setup, typed)


class Fish(Completion, Installed):
    def complete(self, typed):
        script = self.share / f"fish/vendor_completions.d/{typed.split()[0]}.fish"
        (line,) = run("fish", "-c", f"source {script}; complete -C '{typed}'", cwd=self.folder,
                      env={"PATH": os.environ["PATH"], "HOME": str(scratch_folder())}).splitlines()
        return line.partition("\t")[0]


class Units(Installed):
    def test_systemd_finds_no_fault(self):
        units = sorted((prefix() / "lib/systemd/system").iterdir())
        self.assertEqual([unit.name for unit in units], ["domprof-push.service", "domprof.service"])
        self.assertEqual(run("systemd-analyze", "verify", *units,
                             env=os.environ | {"MANPATH": f"{self.share}/man:"}), "")

    @unittest.skipUnless(os.geteuid() == 0, "only root can give a capability away")
    def test_the_push_units_one_capability_is_enough(self):
        unit = (prefix() / "lib/systemd/system/domprof-push.service").read_text()
        capability = re.search(r"AmbientCapabilities=CAP_(\w+)", unit)[1].lower()
        private, own = scratch_folder(), scratch_folder()
        run("install", "-m", "600", ROOT / "tests/data/version-1.data",
            private / "domprof.data.20270101T000000.000Z")
        os.chown(own, NOBODY, NOBODY)
        prefix().chmod(0o755)
        run("setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups", "--no-new-privs",
            f"--inh-caps=+{capability}", f"--ambient-caps=+{capability}", self.domprof, "push",
            "--once", "--prometheus", own / "domprof.prom", private, env={"STATE_DIRECTORY": str(own)})
        self.assertIn('domain="web"', (own / "domprof.prom").read_text())

    def test_the_settings_file_and_the_manual_show_the_units_defaults(self):
        unit = (prefix() / "lib/systemd/system/domprof.service").read_text()
        defaults = re.search(r'"DOMPROF_OPTIONS=(.*)"', unit)[1]
        for path in "packaging/domprof.default", "docs/always-on.md":
            self.assertIn(f'DOMPROF_OPTIONS="{defaults}"', (ROOT / path).read_text())


class Uninstalling(unittest.TestCase):
    def test_no_file_stays(self):
        folder = scratch_folder()
        make("install", f"DESTDIR={folder}")
        self.assertTrue((folder / "usr/local/share/man/man1/domprof.1").exists())
        make("uninstall", f"DESTDIR={folder}")
        self.assertEqual([path for path in folder.rglob("*") if not path.is_dir()], [])
