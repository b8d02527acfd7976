# SPDX-License-Identifier: GPL-2.0-only
"""Compiles and links the sampler against a verified Xen build."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from . import cache, frames, imports, rebuild
from .system import BuildError, run

BUILDER = Path(__file__).resolve().parent
SAMPLER = BUILDER.parent
INCLUDE = SAMPLER.parent / "include"
PREFIX = "domprof_"
PAYLOAD_ONLY = "payload.c"
BUILT_IN_ONLY = "built-in.c"

REFUSED_SECTIONS = {
    ".bss.percpu": "has per-CPU variables, for which Xen has no room after boot. "
                   "Use an array indexed by CPU",
    ".livepatch.funcs": "replaces a function of Xen's, and would compete with security patches. "
                        "Hook in through a pointer",
}

BUILD_ID_NOTE = """\
    .section {section}, "a", @note
    .balign 4
    .long 4, {size}, 3
    .asciz "GNU"
    .byte {id_bytes}
"""


class ObjectFile(NamedTuple):
    path: Path
    local: set
    exported: set
    undefined: set


def sources(without=None):
    found = sorted(path for path in SAMPLER.glob("*.c") if path.name != without)
    if not found:
        raise BuildError(f"the sampler's source is missing from {SAMPLER}. Reinstall domprof.")
    return found


def flags(xen):
    """gcc's flags for the sampler, to be run in `xen`."""
    return [*rebuild.compiler_flags(xen), "-Werror", f"-I{INCLUDE}", f"-I{SAMPLER}",
            f"-ffile-prefix-map={SAMPLER.parent}/="]


def _compile(source, xen, folder):
    path = folder / f"{source.stem}.o"
    run([rebuild.compiler(xen), *flags(xen), "-c", source, "-o", path], cwd=xen,
        failure=f"{source} does not compile against this Xen:")

    sections = run(["objdump", "--section-headers", path]).split()
    for refused, reason in REFUSED_SECTIONS.items():
        if any(word.startswith(refused) for word in sections):
            raise BuildError(f"{source} {reason}.")

    def names(*selection):
        return {line.split()[0] for line in run(["nm", "-P", *selection, path]).splitlines()}

    exported = names("--defined-only", "--extern-only")
    return ObjectFile(path, names("--defined-only") - exported, exported, names("--undefined-only"))


def _rename_symbols(objects, shipped, xen):
    """Done before linking, while one file's static cannot be taken for another's import."""
    exported = set().union(*(obj.exported for obj in objects))
    undefined = set().union(*(obj.undefined for obj in objects))
    spellings = imports.resolve(undefined - exported, shipped, xen)
    for obj in objects:
        ours = obj.local | obj.exported | (obj.undefined & exported)
        renames = {name: PREFIX + name for name in ours if not name.startswith(PREFIX)}
        renames.update({name: spellings[name] for name in obj.undefined - exported})
        run(["objcopy", *(f"--redefine-sym={old}={new}" for old, new in renames.items()), obj.path])


def _assemble_notes(build_id, folder):
    source = folder / "depends.s"
    source.write_text("".join(
        BUILD_ID_NOTE.format(section=section, size=len(build_id),
                             id_bytes=", ".join(map(str, build_id)))
        for section in (".livepatch.depends", ".livepatch.xen_depends")))
    path = folder / "depends.s.o"
    run(["as", "--noexecstack", source, "-o", path])
    return path


def build(xen, shipped):
    """Return the bytes of the payload and its frames for `shipped`, whose rebuild is in `xen`."""

    def produce(folder, _log):
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            objects = list(pool.map(lambda source: _compile(source, xen, folder),
                                    sources(without=BUILT_IN_ONLY)))
        _rename_symbols(objects, shipped, xen)
        parts = [obj.path for obj in objects] + [_assemble_notes(shipped.build_id, folder)]
        run(["ld", "-r", "--build-id=sha1", "--strip-debug", "-o", folder / "payload", *parts],
            failure="the sampler does not link:")
        frames.link(folder / "frames", folder / "payload", [obj.path for obj in objects], xen,
                    shipped)
        for part in parts:
            part.unlink()

    inputs = [*sources(), *sorted(SAMPLER.rglob("*.h")), *sorted(INCLUDE.rglob("*.h")),
              *sorted(BUILDER.glob("*.py"))]
    name = cache.key(xen.parent.name, shipped.build_id, [path.name for path in inputs],
                     *(path.read_bytes() for path in inputs))
    built = cache.entry("payload", name, produce)
    return (built / "payload").read_bytes(), (built / "frames").read_bytes()
