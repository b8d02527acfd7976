# SPDX-License-Identifier: GPL-2.0-or-later
"""The man pages. What --help does not say comes from prose.txt."""

import datetime
import itertools
import os
import re
import time
from pathlib import Path


def _read_prose():
    """Each page's sections, by page and heading."""
    parts = re.split(r"(?m)^\[(\S+) (.*)\]\n", Path(__file__).with_name("prose.txt").read_text())
    prose = {}
    for page, heading, text in zip(parts[1::3], parts[2::3], parts[3::3]):
        prose.setdefault(page, {})[heading] = text.strip()
    return prose


def _escape(text):
    text = text.replace("\\", r"\e").replace("-", r"\-").replace("'", r"\(aq")
    text = re.sub(r"`([^`]*)`", r"\\fB\1\\fR", text)
    return re.sub(r"(?m)^\.", r"\\&.", text)


def _item(term, text):
    return f".TP\n{term}\n{_escape(text)}\n"


def _paragraphs(text):
    """A paragraph whose second line is indented is a term and its meaning."""
    result = ""
    for paragraph in filter(None, text.split("\n\n")):
        term, *meaning = paragraph.split("\n    ")
        result += _item(_escape(term), " ".join(meaning)) if meaning else f".PP\n{_escape(term)}\n"
    return result.removeprefix(".PP\n")


def _option(option):
    term = ", ".join(_escape(f"`{flag}`") for flag in option.flags)
    if option.argument:
        argument = rf"\fI{_escape(option.argument)}\fR"
        term += f"[={argument}]" if option.is_argument_optional else f" {argument}"
    keys = f". The keys are {', '.join(option.choices)}" if option.argument == "KEYS" else ""
    return _item(term, option.help + keys)


def _options(options):
    return "".join((f'.SS "{_escape(group)}"\n' if group else "") + "".join(map(_option, members))
                   for group, members in itertools.groupby(options, lambda option: option.group))


def _examples(examples):
    return "".join(f".PP\n{_escape(purpose)}:\n.RS 4\n.EX\n{_escape(line)}\n.EE\n.RE\n"
                   for purpose, line in examples).removeprefix(".PP\n")


def _page(name, section, version, sections):
    seconds = int(os.environ.get("SOURCE_DATE_EPOCH", time.time()))
    date = datetime.datetime.fromtimestamp(seconds, datetime.timezone.utc).date()
    return (f'.TH {_escape(name.upper())} {section} {date} "domprof {version}" "domprof manual"\n'
            ".nh\n.ad l\n" +
            "".join(f'.SH "{heading}"\n{text}' for heading, text in sections.items() if text))


def _command_sections(page, invocation, command, prose):
    written = {heading: _paragraphs(text) for heading, text in prose.get(page, {}).items()}
    return {
        "NAME": _escape(f"{page} - {command.summary.replace('`', '')}\n"),
        "SYNOPSIS": _escape(f"`{invocation}` {command.usage}\n"),
        "DESCRIPTION": "",
        "OPTIONS": _options(command.options),
        "EXAMPLES": _examples(command.examples),
    } | written


def _main_sections(interface, prose):
    commands = interface.commands.values()
    return {
        "NAME": _escape("domprof - show where the CPU time of a Xen host goes\n"),
        "SYNOPSIS": _escape("`domprof` [`--no-pager`] COMMAND [OPTION...]\n"),
        "DESCRIPTION": "",
        "COMMANDS": "".join(_item(_escape(f"`domprof-{command.name}`(1)"), command.summary)
                            for command in commands),
        "EXAMPLES": _examples(example for command in commands for example in command.examples[:1]),
    } | {heading: _paragraphs(text) for heading, text in prose["domprof"].items()}


def pages(interface):
    """The text of each page, by its path under share/."""
    prose = _read_prose()
    builder = "domprof-build-payload"
    contents = {("domprof", 1): _main_sections(interface, prose),
                (builder, 8): _command_sections(builder, builder, interface.builder, prose)}
    for name, command in interface.commands.items():
        page = f"domprof-{name}"
        contents[page, 1] = _command_sections(page, f"domprof {name}", command, prose)
    return {f"man/man{section}/{name}.{section}": _page(name, section, interface.version, sections)
            for (name, section), sections in contents.items()}
