# SPDX-License-Identifier: GPL-2.0-or-later
"""Debian's Xen built anew: with its assertions on, with the sampler built in, or both."""

import shutil
import sys
from pathlib import Path

from . import cache, suite
from .host import CHECKOUT, LAB_DIR, LabError, run, say

SAMPLER = CHECKOUT / "hypervisor"
sys.path.insert(0, str(SAMPLER))

from builder import debian, in_tree, rebuild, source
from builder.image import Image
from builder.system import BuildError

SUITE_OF_VERSION = {"4.17": "bookworm", "4.20": "trixie"}

DEBUG_OPTIONS = dict.fromkeys(("DEBUG", "DEBUG_LOCKS", "SCRUB_DEBUG", "XMEM_POOL_POISON"), True)
BUILT_IN_OPTIONS = {"DOMPROF": True, "LIVEPATCH": False}
# The builder has a cheaper way to call frame information.
COMMON_OPTIONS = {"DEBUG_INFO": False}


def _config(shipped, options):
    """Debian's, with `options`."""
    config = shipped.path.with_suffix(".config").read_text()
    for name, wanted in (COMMON_OPTIONS | options).items():
        on, off = f"CONFIG_{name}=y\n", f"# CONFIG_{name} is not set\n"
        config = config.replace(on, "") + (on if wanted else off)
    return config.encode()


def _keep(xen, options, folder):
    settings = (xen / ".config").read_text().split()
    for name, wanted in options.items():
        if (f"CONFIG_{name}=y" in settings) != wanted:
            raise LabError(f"Xen's Kconfig has overruled our choice of {name} in {xen}/.config")
    shutil.copy(xen / "xen.gz", folder)
    shutil.copy(xen / ".config", folder / "xen.config")


def _build_payload(folder, *arguments):
    run(sys.executable, SAMPLER / "build-payload", "-o", folder / "payloads", *arguments,
        stderr=None)


def _fill_with_payload(folder, shipped, options):
    """This build is the very one that the builder's check then finds in its cache."""
    tree, config = debian.source_tree(shipped), folder / "wanted.config"
    config.write_bytes(_config(shipped, options))
    _keep(rebuild.build(tree, config.read_bytes(), shipped), options, folder)
    _build_payload(folder, "--xen", folder / "xen.gz", "--config", config, "--source", tree)
    config.unlink()


def _fill_built_in(folder, shipped, options):
    """The tree is kept, so that a change to the sampler costs little more than a link."""
    config = _config(shipped, options)

    def unpack(tree):
        source.copy(debian.source_tree(shipped), tree)
        rebuild.configure(tree / "xen", config, shipped)

    tree = cache.entry("xen-tree", [shipped.build_id, config, in_tree.ADDITIONS], unpack)
    log = tree / "make.log"
    log.unlink(missing_ok=True)
    say(f"building Xen {shipped.version} with the sampler in it (log: {log})")
    in_tree.add(tree)
    rebuild.make(tree / "xen", shipped, log)
    _keep(tree / "xen", options, folder)
    _build_payload(folder, "--built-in", tree / "xen/xen-syms")


def _bytes_of(*paths):
    return [path.read_bytes() for path in paths if path.is_file()]


def build_here(version, debug, built_in):
    """As build(), with the compiler that is at hand."""
    options = (DEBUG_OPTIONS if debug else {}) | (BUILT_IN_OPTIONS if built_in else {})
    if debug and version != "4.17":
        options["SELF_TESTS"] = False  # They warn at boot about QEMU's CPUID leaf for XSAVE.
    fill = _fill_built_in if built_in else _fill_with_payload
    ours = _bytes_of(Path(__file__), *sorted(SAMPLER.glob("*")), *sorted(SAMPLER.glob("*/*")),
                     *sorted(CHECKOUT.glob("include/*")))
    try:
        shipped = Image(debian.packaged_image(f"xen-hypervisor-{version}-amd64"))
        return cache.entry(f"xen-built-{version}", [shipped.build_id, options, *ours],
                           lambda folder: fill(folder, shipped, options))
    except BuildError as error:
        raise LabError(error) from error


def build(version, debug=False, built_in=False):
    """A folder with xen.gz, xen.config, and payloads/ for /var/lib/domprof/payloads."""
    flags = ["--debug"] * debug + ["--built-in"] * built_in
    command = suite.command(SUITE_OF_VERSION[version], LAB_DIR / "build-xen", "--here", version,
                            *flags)
    return Path(run(*command, stderr=None).strip())
