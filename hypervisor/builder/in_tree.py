# SPDX-License-Identifier: GPL-2.0-only
"""Adds the sampler to a Xen source tree. With CONFIG_DOMPROF off, Xen's code stays as it was."""

import argparse
import re
import sys
from pathlib import Path

from . import payload, source
from .system import BuildError

FOLDER = "arch/x86/domprof"

KCONFIG = """\
# SPDX-License-Identifier: GPL-2.0-only
config DOMPROF
	bool "domprof's sampler"
	depends on X86 && HYPFS && PV && {svm}
	help
	  Lets dom0 profile Xen and all guests with domprof, through the
	  hypfs entry /domprof. It hooks nothing until a recording starts.

	  If unsure, say N.
"""

MAKEFILE = """\
# SPDX-License-Identifier: GPL-2.0-only
obj-bin-y += sampler.o

parts := {objects}
targets += $(parts)
CFLAGS-y += -I$(srctree)/$(src)

# Each global symbol gets a prefix, so that none can clash with one of Xen's.
quiet_cmd_sampler = LD      $@
cmd_sampler = $(LD) $(XEN_LDFLAGS) -r -o $@ $(real-prereqs) && \\
    $(OBJCOPY) $$($(NM) -Pg --defined-only $@ | \\
        awk '$$2 ~ /[BDRT]/ && $$1 !~ /^_/ {{ print "--redefine-sym", $$1 "=domprof_" $$1 }}') $@

$(obj)/sampler.o: $(addprefix $(obj)/,$(parts)) FORCE
	$(call if_changed,sampler)
"""

ALIAS = """\
#ifdef CONFIG_DOMPROF
extern typeof({0}) domprof_xen_{0}
    __attribute__((__alias__("{0}")));
#endif
"""

# A file of Xen's, a line in it, and what goes after that. The lines also vouch for the types in
# xen-compat.h.
ADDITIONS = (
    ("arch/x86/Kconfig", r'source "drivers/Kconfig"', f'\nsource "{FOLDER}/Kconfig"\n'),
    ("arch/x86/Makefile", r"obj-y \+= cpu/", "obj-$(CONFIG_DOMPROF) += domprof/\n"),
    ("arch/x86/irq.c", r"static void \(\*direct_apic_vector\[\w+\]\)\(.*\);",
     ALIAS.format("direct_apic_vector")),
    ("arch/x86/traps.c", r"static nmi_callback_t \*__read_mostly nmi_callback;",
     ALIAS.format("nmi_callback")),
    ("arch/x86/cpu/vpmu.c", r"static unsigned int __read_mostly opt_vpmu_enabled;",
     ALIAS.format("opt_vpmu_enabled")),
    ("common/softirq.c", r"static softirq_handler softirq_handlers\[NR_SOFTIRQS\];",
     ALIAS.format("softirq_handlers")),
)


def _with_addition(path, line, addition):
    text = path.read_text()
    if addition in text:
        return text
    found = list(re.finditer(rf"(?m)^{line}\n", text))
    if len(found) != 1:
        raise BuildError(f"{path} is not as the sampler knows it: it needs one line like `{line}`. "
                         "Nothing was changed. Use a tree whose patches leave that line alone.")
    return text[:found[0].end()] + addition + text[found[0].end():]


def _our_files(xen):
    has_svm_option = "config AMD_SVM\n" in (xen / "arch/x86/Kconfig").read_text()
    sources = payload.sources(without=payload.PAYLOAD_ONLY)
    copies = [*sources, *payload.SAMPLER.glob("*.h"), *payload.INCLUDE.glob("*.h")]
    objects = " ".join(f"{path.stem}.o" for path in sources)
    return {path.name: path.read_text() for path in copies} | {
        "Kconfig": KCONFIG.format(svm="AMD_SVM" if has_svm_option else "HVM"),
        "Makefile": MAKEFILE.format(objects=objects)}


def add(tree):
    xen = tree / "xen"
    wanted = {xen / name: _with_addition(xen / name, line, addition)
              for name, line, addition in ADDITIONS}
    wanted |= {xen / FOLDER / name: text for name, text in _our_files(xen).items()}

    (xen / FOLDER).mkdir(exist_ok=True)
    for stale in set((xen / FOLDER).glob("*.[ch]")) - set(wanted):
        stale.unlink()
    for path, text in wanted.items():
        # An equal file is left alone, for the sake of make.
        if not path.exists() or path.read_text() != text:
            path.write_text(text)


def main():
    parser = argparse.ArgumentParser(
        prog="add-to-xen", allow_abbrev=False,
        description="Add domprof's sampler to a Xen source tree, or bring it up to date there. "
                    "Then build Xen with CONFIG_DOMPROF=y.")
    parser.add_argument("tree", metavar="XEN_TREE", type=Path,
                        help=f"the folder that holds {source.TOP_FILE} and xen/")
    tree = parser.parse_args().tree
    try:
        source.check_is_tree(tree, "Name")
        source.check_version(source.version(tree), tree)
        add(tree)
    except BuildError as error:
        print(f"add-to-xen: {error}", file=sys.stderr)
        return 1
    except OSError as error:
        print(f"add-to-xen: {error}. Check that the tree is whole and writable, and run this "
              "again.", file=sys.stderr)
        return 1
    return 0
