"""An option that takes the next word must be in the table, or its value would be read as an option."""

import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from cudashim.compilers.clang import Clang
from cudashim.compilers.gcc import Gcc
from cudashim.compilers.nvcc_options import NVCC
from cudashim.compilers.options import Word
from support import missing, part, program, toolkit

GCC, CLANG = Gcc.table, Clang.table


def takes_next_word(table, name):
    return len(next(table.scan([Word(text, index) for index, text in enumerate([name, "-a", "-b", "-c"])])).words) > 1


def answers(command, names):
    def ask(name):
        done = subprocess.run([*command, name], capture_output=True, text=True, env={"PATH": "/usr/bin", "LC_ALL": "C"})
        return done.stderr

    with ThreadPoolExecutor(2) as pool:
        return dict(zip(names, pool.map(ask, names)))


@pytest.mark.parametrize("release", ["12.1", "12.9", "13.0", "13.5"])
def test_nvcc(release):
    nvcc = toolkit(release).nvcc
    documented = re.findall(r"^(--[\w-]+).*\((-[\w-]+)\)", subprocess.check_output([nvcc, "--help"], text=True), re.M)
    names = sorted({name for pair in documented for name in pair} | set(NVCC.rows))
    assert len(documented) > 100
    for name, answer in answers([nvcc, "--dryrun"], names).items():
        # An older nvcc reads a newer one's option as -t with a joined value.
        if "Unknown option" not in answer and "expected a number" not in answer:
            assert takes_next_word(NVCC, name) == ("argument expected after" in answer), name


@pytest.mark.parametrize("release", ["system", "16"])
def test_gcc(release):
    gcc = "gcc" if release == "system" else part("conda-gcc-16") / "bin/gcc"
    listed = subprocess.check_output([gcc, "--completion=-"], text=True).splitlines()
    # Thousands of -f, -W and -m switches take no value; --help=separate has the exceptions.
    names = {line.split()[0] for line in listed if not re.match(r"--?(f|W|m|g|no-|warn|machine|param|debug|std)", line)}
    names |= set(re.findall(r"^  (-\S+)", subprocess.check_output([gcc, "--help=separate"], text=True), re.M))
    names = sorted(name for name in names | set(GCC.rows) if re.fullmatch(r"-[-\w+]*[\w+]", name))
    names.remove("-d")  # It misses its value too, but that can only be joined.
    disagreements = [
        name
        for name, answer in answers([gcc, "-###", "-E", "-x", "c", "/dev/null"], names).items()
        if "unrecognized" not in answer and takes_next_word(GCC, name) != bool(re.search("error: .*missing", answer))
    ]
    # gcc 12 reads a newer release's option as -d with a joined value.
    assert set(disagreements) <= ({"-dialect"} if release == "system" else set())


@pytest.mark.parametrize("version", [19, 22])
def test_clang_rows(version):
    names = [name for name in CLANG.rows if takes_next_word(CLANG, name) or not CLANG.rows[name][0].strip("-")]
    disagreements = [
        name
        for name, answer in answers([program(f"clang-{version}"), "-###", "-E", "-x", "c", "/dev/null"], names).items()
        if "unknown argument" not in answer and "unsupported option" not in answer
        if takes_next_word(CLANG, name) != ("is missing" in answer)
    ]
    # Other releases' options, which this one reads as a shorter option with a joined value.
    assert set(disagreements) <= {
        "-iapinotes-modules",
        "-ivfsoverlay",
        "-Xclangas",
        "-object-file-name",
        "--offload-inc",
    }


def test_clang_has_no_separate_option_that_we_lack():
    generated = next(Path("/usr/lib/llvm-22/include/clang").glob("*/Options.inc"), None) or missing("libclang-22-dev")
    rows = re.findall(
        r"^OPTION\(.*?/\* (\S+) \*/, \w+, (?:Separate|JoinedOrSeparate|MultiArg), (.*)", generated.read_text(), re.M
    )
    names = [name for name, rest in rows if "DefaultVis" in rest and name.startswith("-")]
    assert len(names) > 100
    assert [name for name in names if not takes_next_word(CLANG, name)] == []
