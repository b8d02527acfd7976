# SPDX-License-Identifier: GPL-2.0-or-later
"""Completion scripts for bash, zsh and fish. Choices may be given as comma lists."""

import shlex
from pathlib import Path

HEADER = "# Made from the programs' --help by packaging/write-manual.\n"
BUILDER = "domprof-build-payload"


def _words(words):
    return shlex.quote(" ".join(words))


def _summary(command):
    return command.summary.replace("`", "")


def _bash_kind(option):
    if option.takes_file or option.takes_folder:
        return "kind=file" if option.takes_file else "kind=directory"
    return f"words={_words(option.choices)}"


def _bash_case(command):
    flags = [flag for option in command.options for flag in option.flags]
    values = "".join(f"        {'|'.join(option.flags)}) {_bash_kind(option)} ;;\n"
                     for option in command.options if option.needs_value)
    rest = "kind=file" if command.takes_files else 'words=$flags'
    if command.subcommands:
        rest = f"((position > 1)) && {rest} || words={_words(command.subcommands)}"
    return (f"    {command.name})\n        flags={_words(flags)}\n        case $option in\n{values}"
            f"        *) {rest} ;;\n        esac\n        ;;\n")


def _bash(interface):
    cases = "".join(map(_bash_case, [*interface.commands.values(), interface.builder]))
    template = Path(__file__).with_name("completion.bash").read_text()
    return HEADER + template.replace("    # Each command's case goes here.\n", cases).replace(
        "'COMMANDS'", _words(interface.commands))


def _zsh_option(option):
    text = option.help.translate({ord(mark): f"\\{mark}" for mark in "[]:"} | {ord("`"): None})
    if option.choices:
        action = f"_sequence compadd - {' '.join(option.choices)}"
    else:
        action = "_files" if option.takes_file else "_files -/" if option.takes_folder else " "
    value = f":{option.argument.replace(':', ' ')}:{action}" if option.needs_value else ""
    for flag in option.flags:
        joint = "" if not option.needs_value else "=" if flag.startswith("--") else "+"
        yield f"*{flag}{joint}[{text}]{value}"


def _zsh_case(command):
    specs = [spec for option in command.options for spec in _zsh_option(option)]
    if command.subcommands:
        specs.append(f"1:unit:({' '.join(command.subcommands)})")
    if command.takes_command:
        specs.append("*:::command:_normal")
    elif command.takes_files:
        specs.append("*:file:_files")
    arguments = "".join(f" \\\n        {shlex.quote(spec)}" for spec in specs)
    return f"{command.name})\n    _arguments -s -S{arguments}\n    ;;\n"


def _zsh(interface):
    commands = "".join(f"    {shlex.quote(f'{name}:{_summary(command)}')}\n"
                       for name, command in interface.commands.items())
    cases = "".join(map(_zsh_case, [*interface.commands.values(), interface.builder]))
    return f"""#compdef domprof {BUILDER}
{HEADER}
local name={interface.builder.name}
local -a commands=(
{commands})

if [[ $service == domprof ]]; then
    shift words && ((CURRENT--))
    ((CURRENT > 1)) && [[ $words[1] == --no-pager ]] && shift words && ((CURRENT--))
    name=$words[1]
    if ((CURRENT == 1)) || [[ $name == help ]]; then
        _describe command commands
        return
    fi
fi

case $name in
{cases}esac
"""


def _fish_lines(start, command):
    if command.subcommands:
        yield f"{start} -n '__fish_is_nth_token 2' -a {_words(command.subcommands)}"
    if command.takes_files:
        yield f"{start} -F"
    for option in command.options:
        flags = " ".join(f"-l {flag[2:]}" if flag.startswith("--") else f"-s {flag[1:]}"
                         for flag in option.flags)
        if option.choices:
            value = f" -x -a '(__fish_append , {' '.join(option.choices)})'"
        elif option.takes_folder:
            value = " -x -a '(__fish_complete_directories)'"
        else:
            value = " -r -F" if option.takes_file else " -x" if option.needs_value else ""
        yield f"{start} {flags}{value} -d {shlex.quote(option.help.replace('`', ''))}"


def _fish(program, lines):
    return "\n".join([HEADER, f"complete -c {program} -f", *lines, ""])


def _fish_for_domprof(interface):
    for name, command in interface.commands.items():
        yield (f"complete -c domprof -n __fish_use_subcommand -a {name} "
               f"-d {shlex.quote(_summary(command))}")
        # Not any word that was seen: `mem` is a key as well as a command.
        yield from _fish_lines(f"complete -c domprof -n 'contains -- {name} (__fish_first_token)'",
                               command)


def scripts(interface):
    """The text of each script, by its path under share/."""
    builder_lines = _fish_lines(f"complete -c {BUILDER}", interface.builder)
    return {
        "bash-completion/completions/domprof": _bash(interface),
        f"bash-completion/completions/{BUILDER}": _bash(interface),
        "zsh/site-functions/_domprof": _zsh(interface),
        "fish/vendor_completions.d/domprof.fish": _fish("domprof", _fish_for_domprof(interface)),
        f"fish/vendor_completions.d/{BUILDER}.fish": _fish(BUILDER, builder_lines),
    }
