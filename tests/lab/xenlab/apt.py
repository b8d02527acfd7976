# SPDX-License-Identifier: GPL-2.0-or-later
"""Debian's packages, fetched without root and without touching the machine's apt state."""

import functools
import re
import tempfile
from pathlib import Path

from . import cache
from .host import LabError, run, say

CODENAME = "bookworm"
KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"


def _sources(codename):
    """The machine's own Debian mirrors: with source packages added, or for another release."""
    targets = run("apt-get", "indextargets", "--format", "$(CODENAME) $(REPO_URI) $(RELEASE)",
                  "Origin: Debian", "Identifier: Packages", "Component: main")
    mirrors = sorted({tuple(line.split()) for line in targets.splitlines()
                      if line.startswith(CODENAME)})
    archives = [uri for suite, uri, _ in mirrors if suite == CODENAME]
    if not archives:
        raise LabError(f"apt knows no mirror of Debian 12 ({CODENAME}), which the lab is made "
                       "from; on Debian 12, run `apt-get update`")
    if codename != CODENAME:
        return f"deb [signed-by={KEYRING}] {archives[0]} {codename} main\n"
    return "".join(f"{kind} {uri} {release} main\n"
                   for _, uri, release in mirrors for kind in ("deb", "deb-src"))


@functools.cache
def _updated_config(codename):
    state = cache.root() / "apt" / codename
    (state / "lists/partial").mkdir(parents=True, exist_ok=True)
    (state / "sources.list").write_text(_sources(codename))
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
    say(f"reading the package lists of Debian {codename}")
    run("apt-get", "-c", config, "update", "--error-on=any")
    return config


def _apt(program, *arguments, codename=CODENAME, **options):
    with cache.lock("apt"):
        return run(program, "-c", _updated_config(codename), *arguments, **options)


def versions(package):
    rows = _apt("apt-cache", "madison", package).splitlines()
    return {row.split("|")[1].strip() for row in rows if row.endswith("Packages")}


def kernel_packages(metapackage, codename):
    """The packages with the image and modules that a metapackage stands for today."""
    listing = _apt("apt-cache", "depends", "--important", metapackage, codename=codename)
    direct = re.findall(r"Depends: (linux-(?:image|binary|modules)-\S+)", listing)
    return direct + [package for name in direct for package in kernel_packages(name, codename)]


def with_dependencies(packages, codename):
    plan = _apt("apt-get", "install", "--simulate", "--no-install-recommends", *packages,
                codename=codename)
    return re.findall(r"(?m)^Inst (\S+)", plan)


def _register(deb, database):
    """Enough of dpkg's database to tell which packages there are, and which has a library."""
    (database / "info").mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        run("dpkg-deb", "--control", deb, folder)
        texts = {path.name: path.read_text(errors="replace") for path in Path(folder).iterdir()}
    name = re.search(r"(?m)^Package: (\S+)", texts["control"])[1]
    texts["list"] = re.sub(r"(?m)^\w+ +", "/", texts.get("md5sums", ""))
    for kind in texts.keys() & {"list", "shlibs", "symbols"}:
        (database / f"info/{name}.{kind}").write_text(texts[kind])
    with open(database / "status", "a", encoding="utf-8") as status:
        status.write(f"{texts['control'].rstrip()}\nStatus: install ok installed\n\n")


def unpack(packages, destination, codename=CODENAME, dpkg_database=None):
    say(f"fetching {', '.join(packages) if len(packages) < 8 else f'{len(packages)} packages'}")
    with tempfile.TemporaryDirectory() as downloads:
        _apt("apt-get", "download", *packages, codename=codename, cwd=downloads)
        for deb in Path(downloads).iterdir():
            run("dpkg-deb", "--extract", deb, destination)
            if dpkg_database:
                _register(deb, dpkg_database)


def download_source(package, destination):
    say(f"fetching the source of {package}")
    _apt("apt-get", "source", "--download-only", package, cwd=destination)
