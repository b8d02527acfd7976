# SPDX-License-Identifier: GPL-2.0-or-later
"""Commands, options and examples, read from the help that popt and argparse print."""

import dataclasses
import os
import re
import subprocess

OPTION = re.compile(r" {2,6}(-\S+(?: \S+)*)(?: {2,}(.*))?")
# A help text that only lists words, such as "text (default), json or csv".
ENUMERATION = re.compile(r"[\w-]+(?:, [\w-]+)* or [\w-]+")
ALTERNATIVES = re.compile(r"[a-z]+(\|[a-z]+)+")
FILE_ARGUMENTS = re.compile("FILE|IMAGE|XEN_SYMS|PERF_DATA|OLD|RECORDING|FOLDER|PATH")


@dataclasses.dataclass
class Option:
    group: str  # The heading above it, or "".
    flags: list[str]
    argument: str  # Its name, or "".
    is_argument_optional: bool
    help: str
    choices: list[str] = dataclasses.field(default_factory=list)

    @property
    def needs_value(self):
        return bool(self.argument) and not self.is_argument_optional

    @property
    def takes_file(self):
        return bool(FILE_ARGUMENTS.search(self.argument))

    @property
    def takes_folder(self):
        return self.argument == "DIR"


@dataclasses.dataclass
class Command:
    name: str
    summary: str
    usage: str  # What follows the name.
    options: list[Option]
    examples: list[tuple[str, str]]  # A purpose and a command line.

    @property
    def subcommands(self):
        words = ALTERNATIVES.match(self.usage)
        return words[0].split("|") if words else []

    @property
    def takes_files(self):
        return bool(FILE_ARGUMENTS.search(self.usage))

    @property
    def takes_command(self):
        return "COMMAND" in self.usage

    def option(self, flag):
        return next(option for option in self.options if flag in option.flags)


@dataclasses.dataclass
class Interface:
    version: str
    commands: dict[str, Command]
    builder: Command


def _output(*argv):
    return subprocess.run(argv, check=True, stdout=subprocess.PIPE, text=True,
                          env=os.environ | {"LC_ALL": "C", "COLUMNS": "80"}).stdout


def _option(group, spelling, text):
    """`spelling` is like "-o, --output=FILE", "-g, --call-graph[=ORDER]" or "-o DIR, --out DIR"."""
    forms = [re.fullmatch(r"(--?\w[\w-]*)(?:(\[=|=| )(.*))?", form) for form in spelling.split(", ")]
    _, joint, argument = forms[-1].groups("")
    is_optional = joint == "[="
    return Option(group, [form[1] for form in forms], argument[:-1] if is_optional else argument,
                  is_optional, text)


def _options(text):
    options, group = [], ""
    for line in text.splitlines():
        if match := OPTION.fullmatch(line):
            options.append(_option(group, *match.groups("")))
        elif options and line.startswith(" "):
            options[-1].help = f"{options[-1].help} {line.strip()}".strip()
        elif options and line.endswith(":"):
            group = line.removesuffix(":")
    for option in options:
        bare = re.sub(r" \(.*?\)", "", option.help)
        if option.argument and ENUMERATION.fullmatch(bare):
            # A word with capitals, such as rNNNN, is a pattern.
            option.choices = [word for word in re.split(", | or ", bare) if word.islower()]
        elif ALTERNATIVES.fullmatch(option.argument):
            option.choices = option.argument.split("|")
    return options


def _command(name, summary, text):
    body, _, examples = text.partition("\nExamples:\n")
    usage = re.match(rf"Usage: domprof {name} (.*)", body)
    return Command(name, summary, usage[1].strip() if usage else "[OPTION...]", _options(body),
                   re.findall(r"(?m)^  # (.*)\n  (.*)", examples))


def _share_choices(commands):
    """Keys are named like `report`'s filters, and a recording holds `record`'s events."""
    keys = [option.flags[-1].removeprefix("--") for option in commands["report"].options
            if option.group.startswith("Filters") and option.argument == "LIST"]
    shared = {"KEYS": keys, "EVENT": commands["record"].option("--event").choices}
    for command in commands.values():
        for option in command.options:
            option.choices = shared.get(option.argument, option.choices)


def read(domprof, builder):
    commands = {name: _command(name, summary, _output(domprof, name, "--help"))
                for name, summary in re.findall(r"(?m)^  (\w+) +(.*)", _output(domprof, "--help"))}
    _share_choices(commands)
    return Interface(_output(domprof, "--version").split()[-1], commands,
                     _command("build-payload", "build domprof's sampler for a Xen hypervisor",
                              _output(builder, "--help")))
