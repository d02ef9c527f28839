"""`cudashim bundle`: one source that NVRTC compiles with no search path."""

from __future__ import annotations

import argparse
import os
import re
import sys

from cudashim.cli.output import write_output
from cudashim.compilers.source_text import encode
from cudashim.nvrtc.bundle import make_bundle
from cudashim.nvrtc.depfile import depfile
from cudashim.nvrtc.folders import search_folders
from cudashim.nvrtc.installation import find_installation
from cudashim.nvrtc.options import include_options
from cudashim.nvrtc.search import SearchPath
from cudashim.policy.discovery import load_policy
from cudashim.system.errors import UsageError
from cudashim.system.machine import Machine

_ARCHITECTURE = re.compile(r"(sm_|compute_)?(\d+[a-z]?)")
# These would let the check find a header that the bundle lacks, or overrule --arch.
_OWN_OPTIONS = re.compile(r"-I|--include-path|-include|--pre-include|-arch|--gpu-architecture")


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("source", nargs="?", metavar="SOURCE", help="a kernel, or a fragment that the host program completes")
    add("-o", "--output", metavar="OUT", help="the bundle to write; - is standard output")
    add("--arch", action="append", default=[], help="such as sm_90; repeat it or use commas (default: all)")
    add("-I", dest="folders", action="append", default=[], metavar="DIR", help="search for your own headers here")
    add("-D", dest="macros", action="append", default=[], metavar="NAME[=VALUE]", help="the host will define this")
    add("--std", metavar="c++NN", help="the dialect that the host will compile in (default: NVRTC's)")
    add("--nvrtc-option", action="append", default=[], metavar="OPTION", help="as in --nvrtc-option=-rdc=true")
    add("--toolkit", metavar="ROOT", help="a CUDA toolkit, or a site-packages with NVIDIA's wheels")
    add("--depfile", metavar="FILE", help="write the files that OUT depends on, for make or ninja")
    add("--print-options", action="store_true", help="print the -I options for NVRTC, one a line, and bundle nothing")
    kind = parser.add_mutually_exclusive_group().add_argument
    kind("--whole", dest="kind", action="store_const", const="whole", help="fail unless SOURCE compiles alone")
    kind("--fragment", dest="kind", action="store_const", const="fragment", help="check only the CUDA headers")


def main(options: argparse.Namespace, machine: Machine) -> int:
    if options.print_options and (options.output or options.depfile):
        raise UsageError("--print-options writes no file; leave out -o and --depfile")
    if not options.print_options and not (options.source and options.output):
        raise UsageError("bundle needs SOURCE and -o OUT, or --print-options")
    architectures, nvrtc_options = _architectures(options.arch), _nvrtc_options(options)
    installation = find_installation(machine, options.toolkit)
    sources = [options.source] if options.source else []
    policy = load_policy(machine, sources)
    for path in policy.untrusted:
        print(f"cudashim: warning: {path}: ignored, because another user owns it", file=sys.stderr)
    folders = search_folders(machine, options.folders, installation.toolkit, policy, sources)
    if options.print_options:
        print(*include_options(machine, folders), sep="\n")
        return 0
    outputs = [path for path in (options.output, options.depfile) if path and path != "-"]
    search = SearchPath(machine, folders, options.source)
    _check_outputs(machine, outputs, [options.source])
    bundle = make_bundle(installation, search, architectures, nvrtc_options, options.kind)
    inputs = [*bundle.headers, *policy.files[1:]]  # The first is the default policy, which is part of cudashim.
    _check_outputs(machine, outputs, inputs)
    if options.depfile:
        # First, so that a new bundle never stands beside an old list of its inputs.
        _write(options.depfile, depfile(options.output, machine.absolute(options.source), inputs))
    _write(options.output, bundle.text)
    for note in bundle.notes:
        print(f"cudashim: note: {note}", file=sys.stderr)
    return 0


def _architectures(values: list[str]) -> list[str]:
    names = []
    for word in (word for value in values for word in re.split(r"[,; ]+", value)):
        if not (match := _ARCHITECTURE.fullmatch(word)):
            raise UsageError(f"--arch {word!r} is no architecture; write it as sm_90 or compute_90")
        names.append(f"{match[1] or 'sm_'}{match[2]}")
    return list(dict.fromkeys(names))


def _nvrtc_options(options: argparse.Namespace) -> list[str]:
    for option in filter(_OWN_OPTIONS.match, options.nvrtc_option):
        raise UsageError(f"--nvrtc-option={option}: use bundle's own -I and --arch, or an #include in the source")
    dialect = [f"-std={options.std}"] if options.std else []
    return [*dialect, *(f"-D{macro}" for macro in options.macros), *options.nvrtc_option]


def _check_outputs(machine: Machine, outputs: list[str], inputs: list[str]) -> None:
    if len(set(map(machine.real, outputs))) < len(outputs):
        raise UsageError(f"{outputs[0]}: is both the bundle and the depfile")
    for output in outputs:
        if machine.is_dir(output):
            raise UsageError(f"{output}: is a directory; name a file")
        if not machine.is_dir(os.path.dirname(machine.real(output))):
            raise UsageError(f"{output}: its directory does not exist")
        if machine.is_file(output) and machine.identity(output) in map(machine.identity, inputs):
            raise UsageError(f"{output}: is an input of this bundle, and would be overwritten; name another file")


def _write(path: str, text: str) -> None:
    if path == "-":
        sys.stdout.buffer.write(encode(text))
    else:
        write_output(path, encode(text))
