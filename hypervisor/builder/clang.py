# SPDX-License-Identifier: GPL-2.0-only
"""A compile_commands.json for the sampler, for clang-tidy and editors."""

import json

from . import payload

# What shapes the language and the headers. The rest is about gcc's code and warnings.
SHARED_FLAGS = ("-D", "-U", "-I", "-O", "-std=", "-m64", "-nostdinc", "-fno-builtin")
ASSEMBLY_ONLY_FLAG = "-D__OBJECT_LABEL__"


def _flags(xen):
    gcc_flags = iter(payload.flags(xen))
    flags = []
    for flag in gcc_flags:
        if flag == "-include":
            # By name: a header counts as a system header only if it is found in such a folder.
            flags += [flag, next(gcc_flags).rpartition("include/")[2]]
        elif flag.startswith("-I") and not flag.startswith("-I/"):
            flags += ["-isystem", str(xen / flag.removeprefix("-I"))]
        elif flag.startswith(SHARED_FLAGS) and not flag.startswith(ASSEMBLY_ONLY_FLAG):
            flags.append(flag)
    return flags


def compile_commands(xen):
    flags = _flags(xen)
    commands = [{"directory": str(xen), "file": str(source),
                 "arguments": ["clang", *flags, "-c", str(source)]}
                for source in payload.sources()]
    return json.dumps(commands, indent=2).encode() + b"\n"
