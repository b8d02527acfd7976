# SPDX-License-Identifier: GPL-2.0-or-later
"""Runs commands with the tools and libraries of another Debian release.

The release's packages are only unpacked. A command sees their /usr and their entries in dpkg's
database in place of the machine's, and all else as it is.
"""

import os
import re
import shutil

from . import apt, cache
from .host import CHECKOUT, require

PACKAGE_LISTS = {
    "trixie": ("packages.txt", "hypervisor/packages.txt", "decode/*/packages.txt",
               "debian/packages.txt"),
    "sid": ("hypervisor/packages.txt",),
}
BASE_PACKAGES = ("?essential", "apt", "debian-archive-keyring", "mawk")
# What the packages' installation scripts would have linked.
ALTERNATIVES = {"awk": "mawk", "cc": "gcc", "which": "which.debianutils"}


def _with_dependencies(packages, suite):
    plan = apt._apt("apt-get", "install", "--simulate", "--no-install-recommends", *packages,
                    codename=suite)
    return re.findall(r"(?m)^Inst (\S+)", plan)


def newest_xen_package(suite):
    listing = apt._apt("apt-cache", "search", "--names-only", "^xen-hypervisor-[0-9.]+-amd64$",
                       codename=suite)
    return max(re.findall(r"(?m)^\S+", listing),
               key=lambda name: [int(number) for number in re.findall(r"\d+", name)])


def root(suite):
    wanted = sorted({package for pattern in PACKAGE_LISTS[suite] for path in CHECKOUT.glob(pattern)
                     for package in path.read_text().split()})

    def fill(folder):
        apt.unpack(_with_dependencies([*BASE_PACKAGES, *wanted], suite), folder, suite,
                   dpkg_database=folder / "dpkg")
        for name, target in ALTERNATIVES.items():
            (folder / "usr/bin" / name).symlink_to(target)
        for unused in ("doc", "locale", "man"):
            shutil.rmtree(folder / "usr/share" / unused)
        if suite == "sid":  # It calls itself by the name of the next release.
            release = folder / "usr/lib/os-release"
            release.write_text(re.sub(r"(?m)^(VERSION_CODENAME=).*", r"\1sid", release.read_text()))
        (folder / "sources").mkdir()
        (folder / "sources" / f"{suite}.list").write_text(apt._sources(suite))

    return cache.entry(f"suite-{suite}", [*BASE_PACKAGES, *wanted, *ALTERNATIVES], fill)


def _compiler_folder():
    compiler = os.environ.get("CC", "cc").split()[0]
    require(compiler)
    return os.path.dirname(shutil.which(compiler))


def command(suite, *argv):
    """The command line that runs argv in `suite`. The machine's own release needs no help."""
    if suite == apt.CODENAME:
        return list(argv)
    require("bwrap")
    folder = root(suite)
    ours = [word for path in (os.getcwd(), CHECKOUT, cache.root().parent)
            if str(path).startswith("/usr/") for word in ("--bind", path, path)]
    search_path = ["/usr/bin", "/usr/sbin"]
    if suite == "trixie":  # Its own gcc is for the sampler, and too old for the programs.
        search_path.insert(0, _compiler_folder())
        ours = ["--ro-bind", "/usr/local", "/usr/local", *ours]  # A later mount hides an earlier.
    return ["bwrap", "--die-with-parent", "--dev-bind", "/", "/",
            "--bind", folder / "usr", "/usr", *ours,
            "--ro-bind", folder / "sources", "/etc/apt/sources.list.d",
            "--ro-bind", folder / "dpkg", "/var/lib/dpkg",
            "--setenv", "PATH", ":".join(search_path), "--", *argv]
