"""Our tokenizers against the compilers' own, and the parsers against noise."""

import random
import re
import shlex

import pytest

from cudashim.compilers import words as tokenizers
from cudashim.compilers.clang import Clang
from cudashim.compilers.gcc import Gcc
from cudashim.compilers.names import driver_named
from cudashim.compilers.nvcc_options import NVCC
from cudashim.compilers.words import UnparsableError
from cudashim.plan.call import resolve
from cudashim.plan.planner import plan_call
from cudashim.system.errors import CudashimError
from cudashim.system.machine import Machine
from support import part, program, toolkit

PIECES = ["a", "b", "é", " ", " ", "\t", "\n", "\r\n", '"', "'", "\\", "\\\\", ",", "#", "=", " -Ix", " -Iy"]


def noise(rng, pieces=PIECES):
    return "-Ia" + "".join(rng.choice(pieces) for _ in range(rng.randint(0, 10)))


@pytest.mark.parametrize("compiler", ["gcc", "gcc-16", "clang-19", "clang-22"])
def test_response_files_split_as_the_compiler_splits_them(box, compiler):
    path = str(part("conda-gcc-16") / "bin/gcc" if compiler == "gcc-16" else program(compiler))

    def tokenize(text):
        return driver_named(path).file_words(Machine(box.environ, str(box.work)), path, text)

    rng = random.Random(1)
    box.write("e.c")
    texts = [noise(rng).encode() for _ in range(60)] + [b"-Ia\0b -Ic", b"-I\xff\xfe"]
    texts += [b"-DA \\\n-Ib", b"-DA\\\n -Ib", b"'-DA=\\' -Ib", b'"-DA=\\x\\$" -Ib', b"-DA \\\n -Ib"]
    if "clang" in compiler:
        texts += ["-Ia -Ib".encode("utf-8-sig"), "-Ia -Ib".encode("utf-16")]
    for text in texts:
        box.write("flags", text)
        command = [path, "-###", "-E", "e.c"]
        from_file = box.run(*command, "@flags", check=False)
        inline = box.run(*command, *tokenize(text), check=False)
        assert understood(from_file) == understood(inline), text


def understood(result):
    """Without gcc's cc1 line, which names a temporary file once there is a response file."""
    return re.sub(r"(?s)\n \S+/cc1 .*?\nCOMPILER_PATH", "", result.stderr)


def host_step(box, release, *arguments, env=None):
    done = box.run(toolkit(release).nvcc, "--dryrun", "-E", "e.cpp", *arguments, env=env, check=False)
    return done.stderr.rpartition("-D__NVCC__")[2] if done.returncode == 0 else None


@pytest.mark.parametrize("release", ["12.1", "13.0"])
@pytest.mark.parametrize("route", ["file", "variable"])
def test_nvcc_words_mean_the_same_when_moved_to_the_command_line(box, release, route):
    rng = random.Random(3)
    box.write("e.cpp")
    compared = 0
    for _ in range(150):
        text = noise(rng).replace("-I", rng.choice(["-I", "-D", "-Xcompiler="]))
        box.write("flags", text)
        if route == "file":
            expected = host_step(box, release, "-optf", "flags")
        else:
            expected = host_step(box, release, env={"NVCC_PREPEND_FLAGS": text})
        if expected is not None:
            split = (
                tokenizers.nvcc_file_words(text.encode()) if route == "file" else tokenizers.nvcc_variable_words(text)
            )
            assert host_step(box, release, *split) == expected, repr(text)
            compared += 1
    assert compared > 20


def test_nvcc_lists_reach_the_host_compiler_as_we_read_them(box):
    rng = random.Random(4)
    box.write("e.cpp")
    compared = 0
    for _ in range(200):
        option = rng.choice(["-Xcompiler", "-I"])
        pieces = ["a", "b", " ", ",", '"'] + (["'", "\\"] if option == "-Xcompiler" else [])
        value = "a" + "".join(rng.choice(pieces) for _ in range(rng.randint(0, 8)))
        step = host_step(box, "13.0", "-noprof", option, value)
        try:
            seen = shlex.split(step.partition("-D__CUDACC_VER_MAJOR__")[0]) if step else None
        except ValueError:
            continue
        if seen is not None:
            listed = [f"-I{path}" for path in tokenizers.nvcc_path_list(value)] if option == "-I" else None
            assert seen == (listed or tokenizers.nvcc_forwarded_words(value)), (option, value)
            compared += 1
    assert compared > 50


def test_any_path_survives_forwarding_through_nvcc(box):
    box.write("e.cpp", "#include <found.h>\n")
    for name in ["a b", "a,b", "it's", 'a"b', "a\\b", "$(touch pwned)", "`touch pwned`", "a;b&c", "*"]:
        box.write(f"{name}/found.h")
        box.run(toolkit("13.0").nvcc, "-E", "e.cpp", "-Xcompiler", tokenizers.nvcc_forwarded_value(["-isystem", name]))
        (box.work / name / "found.h").unlink()
    assert not (box.work / "pwned").exists()


@pytest.mark.parametrize("family", ["gcc", "clang", "nvcc"])
def test_noise_never_crashes_the_parser_or_the_planner(box, family, monkeypatch):
    monkeypatch.setenv("HOME", str(box.home))
    rng = random.Random(5)
    box.write("cudashim.toml", "[[arch]]\nmin = 80\n")
    compiler = str({"gcc": program("gcc"), "clang": program("clang-19"), "nvcc": toolkit("13.0").nvcc}[family])
    rows = {"gcc": Gcc.table, "clang": Clang.table, "nvcc": NVCC}[family].rows
    names = [name for name, (_, role) in rows.items() if role]
    unprobed = [name for name in names if not rows[name][1].startswith(("probe", "config", "prefix"))]
    values = [
        "",
        "=",
        ",",
        '"',
        "\\",
        "-",
        ".",
        "a.cu",
        "a.c",
        "@flags",
        "flags",
        "\udcff",
        "sm_70",
        "arch=,code=[",
        "all",
    ]
    parsed = 0
    for number in range(4000):
        planning = number % 5 == 0
        options = unprobed if planning else names
        words = [rng.choice(["", rng.choice(options)]) + rng.choice(["", rng.choice(values)]) for _ in range(6)]
        box.write("flags", rng.randbytes(8) if rng.random() < 0.3 else " ".join(rng.sample(words, 2)))
        machine = Machine(box.environ, str(box.work))
        try:
            if planning:
                plan_call(machine, resolve(machine, [compiler, *words])).plan()
            else:
                driver_named(family).parse(machine, compiler, [compiler, *words], {})
            parsed += 1
        except (UnparsableError, CudashimError):
            pass
    assert parsed > 1000
