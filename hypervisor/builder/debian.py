# SPDX-License-Identifier: GPL-2.0-only
"""Debian's packages, through the machine's apt sources but with apt state of our own."""

import contextlib
import platform
import re
import shlex
import shutil
import time
from pathlib import Path

from . import cache, source
from .system import BuildError, require_tools, run, say

PACKAGE_CHECK_INTERVAL_S = 24 * 60 * 60

# The machine's hooks would act on the machine's state.
APT_CONF = """\
#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
Dir::State "{folder}";
Dir::State::Lists "{folder}/lists";
Dir::State::status "/dev/null";
Dir::Cache "{folder}";
Dir::Etc::SourceList "/dev/null";
Dir::Etc::SourceParts "{folder}/sources";
Acquire::Languages "none";
"""


def retype_sources(text, is_deb822, kind, codename):
    """The entries of an apt sources file that are for this release, as type `kind`."""
    suite = rf"(?:{re.escape(codename)}|(?:old)*stable)(?:-\S+)?(?!\S)"
    text = re.sub(r"(?m)^[ \t]*#.*\n?", "", text)
    if is_deb822:
        stanzas = [re.sub(r"(?im)^Types:.*", f"Types: {kind}", stanza.strip("\n"))
                   for stanza in re.split(r"\n\s*\n", text)
                   if re.search(rf"(?im)^Suites:(?:.*\s)?{suite}", stanza)]
        return "".join(f"{stanza}\n\n" for stanza in stanzas)
    entries = re.findall(rf"(?m)^\s*deb\s+((?:\[.*?\]\s+)?(?!cdrom:)\S+\s+{suite}.*)", text)
    return "".join(f"{kind} {entry}\n" for entry in entries)


def _machine_sources():
    settings = run(["apt-config", "shell", "LIST", "Dir::Etc::SourceList/f",
                    "PARTS", "Dir::Etc::SourceParts/d"])
    main, parts = (Path(word.partition("=")[2]) for word in shlex.split(settings))
    paths = [main, *sorted(parts.glob("*.list")), *sorted(parts.glob("*.sources"))]
    return [path for path in paths if path.is_file()]


@contextlib.contextmanager
def _apt(kind):
    """Yields an apt-get command with fresh lists of `kind` ("deb" or "deb-src"), and a log."""
    codename = platform.freedesktop_os_release().get("VERSION_CODENAME", "stable")
    folder = cache.root() / "apt" / f"{codename}-{kind}"
    with cache.locked(folder) as log:
        log.unlink(missing_ok=True)
        for subfolder in ("lists/partial", "archives/partial", "sources"):
            (folder / subfolder).mkdir(parents=True, exist_ok=True)
        for stale in (folder / "sources").iterdir():
            stale.unlink()
        for i, path in enumerate(_machine_sources()):
            is_deb822 = path.suffix == ".sources"
            copy = folder / "sources" / f"{i}.{'sources' if is_deb822 else 'list'}"
            copy.write_text(retype_sources(path.read_text(), is_deb822, kind, codename))
        (folder / "apt.conf").write_text(APT_CONF.format(folder=folder))

        apt_get = ["apt-get", "-q", "-c", folder / "apt.conf"]
        # One broken repository need not matter. If it does, the download fails.
        with contextlib.suppress(BuildError):
            run([*apt_get, "update"], log=log)
        yield apt_get, log


def source_tree(image):
    """Debian's source of exactly the version that `image` names."""
    version = image.returned_string("xen_compile_system_version")
    if not re.fullmatch(r"\d[\w.+~:-]*", version or ""):
        raise BuildError(f"{image.path} is not from a Debian package, so its source cannot be "
                         "fetched. Name the patched tree that it was built from with --source.")

    def fetch(folder, _log):
        require_tools("apt-get", "dpkg-source")
        say(f"fetching Debian's source of Xen {version}")
        download = folder / "download"
        download.mkdir()
        with _apt("deb-src") as (apt_get, log):
            run([*apt_get, "source", "--only-source", f"xen={version}"], cwd=download, log=log,
                failure=f"apt cannot fetch the source of Xen {version}: the mirror is out of "
                        "reach, or has dropped this version. Check the network, or upgrade Xen "
                        "and reboot, or unpack that source package and name it with --source.")
        source.copy(next(path for path in download.iterdir() if path.is_dir()), folder)
        shutil.rmtree(download)

    return cache.entry("source", version, fetch)


def _download(package):
    """Unpack `package` into the cache, unless that version is there already."""
    require_tools("apt-get")
    say(f"looking up {package}")
    failure = f"apt cannot fetch {package}. Check the name and the network."
    with _apt("deb") as (apt_get, log):
        # apt lists nothing if the file is in the working directory.
        listing = run([*apt_get, "download", "--print-uris", package], failure, cwd=log.parent)
        file_name = listing.split()[1]

        def unpack(folder, _log):
            run([*apt_get, "download", package], failure, log, cwd=folder)
            run(["dpkg-deb", "--extract", folder / file_name, folder])
            (folder / file_name).unlink()

        return cache.entry("package", file_name.removesuffix(".deb"), unpack)


def packaged_image(package):
    """The path of xen.gz from `package` (NAME or NAME=VERSION), which is not installed."""
    link = cache.root() / "package" / package
    with cache.locked(link):
        if not link.exists() or time.time() - link.lstat().st_mtime > PACKAGE_CHECK_INTERVAL_S:
            folder = _download(package)
            link.unlink(missing_ok=True)
            link.symlink_to(folder.name)
        images = sorted(link.resolve().glob("boot/xen*.gz"))
    if not images:
        raise BuildError(f"{package} holds no /boot/xen*.gz. "
                         "Name a hypervisor package, such as xen-hypervisor-4.17-amd64.")
    return images[0]
