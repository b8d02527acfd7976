# SPDX-License-Identifier: GPL-2.0-or-later
"""Debian's packages, fetched without root and without touching the machine's apt state."""

import functools
import re
import tempfile
from pathlib import Path

from . import cache
from .host import LabError, run, say

CODENAME = "bookworm"


def _sources():
    """The machine's own Debian mirrors, with source packages added."""
    targets = run("apt-get", "indextargets", "--format", "$(CODENAME) $(REPO_URI) $(RELEASE)",
                  "Origin: Debian", "Identifier: Packages", "Component: main")
    mirrors = {line.partition(" ")[2] for line in targets.splitlines() if line.startswith(CODENAME)}
    if not mirrors:
        raise LabError(f"apt knows no mirror of Debian 12 ({CODENAME}), which the lab is made "
                       "from; on Debian 12, run `apt-get update`")
    return "".join(f"{kind} {mirror} main\n"
                   for mirror in sorted(mirrors) for kind in ("deb", "deb-src"))


@functools.cache
def _updated_config():
    state = cache.root() / "apt"
    (state / "lists/partial").mkdir(parents=True, exist_ok=True)
    (state / "sources.list").write_text(_sources())
    config = state / "apt.conf"
    config.write_text(f"""
        Dir::Etc::SourceList "{state}/sources.list";
        Dir::Etc::SourceParts "-";
        Dir::State::Lists "{state}/lists";
        Dir::State::status "/dev/null";
        Dir::Cache "{state}";
        Dir::Cache::pkgcache "pkgcache.bin";
        #clear APT::Update::Post-Invoke;
        #clear APT::Update::Post-Invoke-Success;
    """)
    say("reading Debian's package lists")
    run("apt-get", "-c", config, "update", "--error-on=any")
    return config


def _apt(program, *arguments, **options):
    with cache.lock("apt"):
        return run(program, "-c", _updated_config(), *arguments, **options)


def versions(package):
    rows = _apt("apt-cache", "madison", package).splitlines()
    return {row.split("|")[1].strip() for row in rows if row.endswith("Packages")}


def dependency(metapackage):
    """The package that a metapackage stands for today."""
    found = re.search(r"Depends: (\S+)", _apt("apt-cache", "depends", metapackage))
    if not found:
        raise LabError(f"apt has no {metapackage}; enable Debian's {CODENAME}-security suite")
    return found[1]


def unpack(packages, destination):
    say(f"fetching {', '.join(packages)}")
    with tempfile.TemporaryDirectory() as downloads:
        _apt("apt-get", "download", *packages, cwd=downloads)
        for deb in Path(downloads).iterdir():
            run("dpkg-deb", "--extract", deb, destination)


def download_source(package, destination):
    say(f"fetching the source of {package}")
    _apt("apt-get", "source", "--download-only", package, cwd=destination)
