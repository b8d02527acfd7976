# SPDX-License-Identifier: GPL-2.0-or-later
"""compile_in_tree.py PACKAGE FOLDER: compiles the sampler in the source of any Debian Xen.

Of Xen it compiles only the files that add-to-xen changes. It is a program, so that it can run with
another release's compiler.
"""

import shutil
import sys
from pathlib import Path

from support import CHECKOUT

from builder import debian, in_tree, rebuild, source
from builder.image import Image
from builder.system import BuildError


def main(package, tree):
    image = Image(debian.packaged_image(package))
    xen, log = tree / "xen", tree / "make.log"
    source.copy(debian.source_tree(image), tree)
    in_tree.add(tree)
    shutil.copy(CHECKOUT / "hypervisor/payload.c", xen / in_tree.FOLDER)
    config = image.path.with_suffix(".config").read_bytes()
    (xen / ".config").write_bytes(config + b"CONFIG_DOMPROF=y\n")
    with open(xen / in_tree.FOLDER / "Makefile", "a", encoding="ascii") as makefile:
        makefile.write("CFLAGS-y += -Werror\nextra-y += payload.o\n")
    with open(xen / "build.mk", "a", encoding="ascii") as makefile:
        makefile.write("$(TARGET): ; # Link nothing.\n")

    changed = [name.replace(".c", ".o") for name, _, _ in in_tree.ADDITIONS if name.endswith(".c")]
    try:
        rebuild.make(xen, image, log, f"ALL_OBJS-y={in_tree.FOLDER}/built_in.o", "ALL_LIBS-y=",
                     "xen")
        rebuild.make(xen, image, log, "-j1", *changed)
    except BuildError:
        sys.exit(log.read_text())


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
