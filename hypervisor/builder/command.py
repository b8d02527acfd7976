# SPDX-License-Identifier: GPL-2.0-only
"""The command line, and the steps in their order."""

import argparse
import os
import re
import signal
import tempfile
from pathlib import Path

from . import cache, clang, debian, frames, host, payload, rebuild, source
from .image import Image
from .system import BuildError, require_tools, say

DEFAULT_OUTPUT = Path("/var/lib/domprof/payloads")
EXAMPLES = """\
Examples:
  # Build for the running Xen
  domprof-build-payload
  # After a Xen update, build for what the next boot will run
  domprof-build-payload --all
  # Build on another machine
  domprof-build-payload --all --package xen-hypervisor-4.17-amd64 -o payloads
"""


def _package(text):
    if not re.fullmatch(r"[a-z0-9][a-z0-9.+-]+(=[\w.+~:-]+)?", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME or NAME=VERSION")
    return text


def _parse_arguments():
    parser = argparse.ArgumentParser(
        prog="build-payload", allow_abbrev=False, epilog=EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        description="Build domprof's sampler as a live patch for one Xen image, by default the\n"
                    "running one. Prints the path of the payload, DIR/BUILD_ID.livepatch.")
    target = parser.add_mutually_exclusive_group()
    target.add_argument("--xen", metavar="IMAGE", type=Path,
                        help="build for this xen.gz, xen.efi or plain ELF image")
    target.add_argument("--package", metavar="NAME[=VERSION]", type=_package,
                        help="build for xen.gz of this Debian package, without installing it")
    parser.add_argument("--all", action="store_true",
                        help="build for each xen*.gz and xen*.efi in /boot, in the package, or in "
                             "a folder given with --xen")
    parser.add_argument("--unless-in", metavar="DIR", type=Path,
                        help="skip an image whose payload is in this folder")
    parser.add_argument("--config", metavar="FILE", type=Path,
                        help="the image's config (default: the one beside it)")
    parser.add_argument("--source", metavar="DIR", type=Path,
                        help="the image's source tree, which is only read (default: Debian's)")
    parser.add_argument("--built-in", metavar="XEN_SYMS", type=Path,
                        help="for a Xen with CONFIG_DOMPROF: write only DIR/BUILD_ID.frames, for "
                             "this xen-syms and its xen.gz, or for its xen.efi given with --xen")
    parser.add_argument("-o", "--output", metavar="DIR", type=Path,
                        help=f"where the payload goes (default: {DEFAULT_OUTPUT})")
    parser.add_argument("--compile-commands", metavar="FILE", type=Path,
                        help="write a compile_commands.json for clang-tidy; "
                             "a payload is then built only if -o is given")
    arguments = parser.parse_args()
    if arguments.built_in and any((arguments.package, arguments.config, arguments.source,
                                   arguments.compile_commands, arguments.all, arguments.unless_in)):
        parser.error("--built-in goes only with --xen and -o")
    if not arguments.output and not arguments.compile_commands:
        arguments.output = DEFAULT_OUTPUT
    return arguments


def _choose_image(arguments):
    if arguments.package:
        image = Image(debian.packaged_image(arguments.package))
    else:
        image = Image(arguments.xen) if arguments.xen else host.running_image()
    source.check_version(image.version, image.path)
    if frames.BUILT_IN_FUNCTION in image.offset_of:
        raise BuildError(f"{image.path} has the sampler built in, and needs no payload. "
                         "For `record -g`, name its xen-syms with --built-in.")
    if "livepatch_op" not in image.offset_of:
        raise BuildError(f"{image.path} was built without CONFIG_LIVEPATCH, so it cannot load "
                         "the sampler. Boot a Xen that has it, such as Debian's, or build the "
                         "sampler into Xen with add-to-xen.")
    return image


def _read_config(path):
    try:
        config = path.read_bytes().replace(b"\r\n", b"\n")
    except OSError as error:
        raise BuildError(f"cannot read the config {path}: {error.strerror}. "
                         "Name a readable one with --config.") from error
    if b"CONFIG_LIVEPATCH=y" not in config.split():
        raise BuildError(f"{path} lacks CONFIG_LIVEPATCH=y, which the image has. "
                         "Name the image's own config with --config.")
    return config


def _unwritable(folder, error):
    return BuildError(f"cannot write in {folder}: {error.strerror}. "
                      "Run as a user who can, or choose another place for the output.")


def _check_writable(folder):
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise _unwritable(folder, error) from error


def _publish(path, data):
    """Replace `path` atomically. An equal file is left alone, for the sake of make."""
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        if path.is_file() and path.read_bytes() == data:
            return
        with open(partial, "wb") as stream:
            stream.write(data)
            stream.flush()
            os.fsync(stream.fileno())
        # Xen runs this file's code: whatever the umask, only its owner may change it.
        partial.chmod(0o644)
        partial.replace(path)
    except OSError as error:
        raise _unwritable(path.parent, error) from error
    finally:
        partial.unlink(missing_ok=True)


def write_built_in_frames(arguments):
    require_tools("as", "ld", "nm", "objcopy", "objdump")
    image = Image(arguments.xen or arguments.built_in)
    _check_writable(arguments.output)
    path = arguments.output / f"{image.build_id.hex()}.frames"
    _publish(path, frames.for_built_in(arguments.built_in, image))
    print(path)


def build(arguments):
    image = _choose_image(arguments)
    if arguments.unless_in and (arguments.unless_in / f"{image.build_id.hex()}.livepatch").exists():
        return
    config = _read_config(arguments.config or host.config_beside(image))
    require_tools("gcc", "as", "ld", "nm", "objcopy", "objdump")
    if arguments.output:
        _check_writable(arguments.output)
    if arguments.compile_commands:
        _check_writable(arguments.compile_commands.parent)

    tree = arguments.source or debian.source_tree(image)
    source.check(tree)
    xen = rebuild.build(tree, config, image)
    rebuild.verify(xen, image)

    if arguments.compile_commands:
        _publish(arguments.compile_commands, clang.compile_commands(xen))
    if arguments.output:
        path = arguments.output / f"{image.build_id.hex()}.livepatch"
        sampler, its_frames = payload.build(xen, image)
        _publish(path.with_suffix(".frames"), its_frames)
        _publish(path, sampler)
        print(path)


def build_all(arguments):
    """An image that is refused does not keep the others from their payloads."""
    folder = (debian.packaged_image(arguments.package).parent if arguments.package
              else arguments.xen or Path("/boot"))
    paths = sorted({path.resolve() for kind in ("gz", "efi") for path in folder.glob(f"xen*.{kind}")})
    if not paths:
        raise BuildError(f"there is no xen*.gz or xen*.efi in {folder}. With --all, give --xen "
                         "the folder that holds the images.")
    failures = 0
    for path in paths:
        try:
            build(argparse.Namespace(**vars(arguments) | {"xen": path, "package": None}))
        except BuildError as error:
            say(error)
            failures += 1
    if failures:
        raise BuildError(f"{failures} of the {len(paths)} images in {folder} got no payload.")


def main():
    arguments = _parse_arguments()
    try:
        if arguments.built_in:
            write_built_in_frames(arguments)
        else:
            (build_all if arguments.all else build)(arguments)
    except BuildError as error:
        say(error)
        return 1
    except OSError as error:
        say(f"{error}. Check that file, and that the cache {cache.root()} is writable and has "
            "room; DOMPROF_CACHE moves it.")
        return 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    return 0
