"""Finding NVRTC, writing files, and bad usage."""

import os
import signal

import pytest

from cudashim.nvrtc.child import in_child
from cudashim.nvrtc.installation import find_installation
from cudashim.system.errors import CudashimError
from cudashim.system.machine import Machine
from support import CUDASHIM, program, toolkit

SOURCE = "#include <cuda/std/climits>\n__device__ int value = CHAR_BIT;\n"


def test_the_toolkit_comes_from_the_shell(bundler):
    bundler.box.write("kernel.cu", SOURCE)
    result = bundler.box.cudashim("bundle", "kernel.cu", "-o", "-", env={"CUDA_HOME": bundler.toolkit.root})
    assert bundler.value(result.stdout) == 8


def test_cuda_13s_wheels_are_enough(bundler, monkeypatch):
    monkeypatch.setattr("cudashim.cuda.ambient.DEFAULT_ROOT", str(bundler.box.root / "no toolkit"))
    wheels = toolkit("wheels")
    root = bundler.box.root / "venv/lib/python3.12/site-packages/nvidia/cu13"
    root.mkdir(parents=True)
    for name in ("include", "lib"):
        (root / name).symlink_to(wheels.root / name)
    machine = Machine({"VIRTUAL_ENV": str(bundler.box.root / "venv"), "PATH": "/none"}, str(bundler.box.work))
    assert os.path.samefile(find_installation(machine, None).toolkit.include, wheels.include)
    assert bundler.value(bundler.bundle(SOURCE, "--toolkit", root.parent.parent)) == 8


@pytest.mark.parametrize("each_bundler", ["12.9"], indirect=True)
def test_cuda_12s_wheels_are_enough(each_bundler):
    nvidia = each_bundler.box.root / "site-packages/nvidia"
    for entry in each_bundler.toolkit.include.iterdir():
        folder = nvidia / ("cuda_cccl" if entry.name in ("cub", "cuda", "nv", "thrust") else "cuda_runtime") / "include"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / entry.name).symlink_to(entry)
    (nvidia / "cuda_nvrtc").mkdir()
    (nvidia / "cuda_nvrtc/lib").symlink_to(each_bundler.toolkit.lib)
    assert each_bundler.value(each_bundler.bundle(SOURCE, "--toolkit", nvidia.parent)) == 8


def test_a_toolkit_without_nvrtc_borrows_pips(bundler):
    bare = bundler.box.root / "bare"
    bundler.box.write(bare / "include/cuda_runtime.h")
    bundler.box.write(bare / "include/cuda_runtime_api.h", "#define CUDART_VERSION 13000\n")
    source = "__device__ int value = 7;\n"
    assert "has no libnvrtc" in bundler.refusal(source, "--toolkit", bare, status=2)
    bundler.box.environ["PYTHONPATH"] = str(toolkit("wheels").root.parent.parent)
    assert bundler.value(bundler.bundle(source, "--toolkit", bare)) == 7


@pytest.mark.parametrize("tool", ["make", "ninja"])
def test_the_depfile_rebuilds_when_a_header_changes(bundler, tool):
    box = bundler.box
    header = box.write("my $dir #1/a.h", "#define VALUE 1\n")
    box.write("kernel.cu", '#include "my $dir #1/a.h"\n#include <cuda/std/climits>\n__device__ int value = VALUE;\n')
    command = f"{CUDASHIM} bundle kernel.cu -o out.cu --depfile out.d --arch sm_90 --toolkit {bundler.toolkit.root}"
    box.write("Makefile", f"out.cu: kernel.cu\n\t{command}\n-include out.d\n")
    box.write("build.ninja", f"rule b\n  command = {command}\n  depfile = out.d\nbuild out.cu: b kernel.cu\n")
    box.run(program(tool))
    assert f"{bundler.toolkit.cccl}/cuda/std/climits" in (box.work / "out.d").read_text()
    built = bundler.output.stat().st_mtime_ns
    box.run(program(tool))
    assert bundler.output.stat().st_mtime_ns == built
    header.write_text("#define VALUE 2\n")
    box.run(program(tool))
    assert bundler.value(bundler.output.read_text()) == 2


@pytest.mark.parametrize("option", ["-o", "--depfile"])
@pytest.mark.parametrize("name", ["kernel.cu", "link.cu", "a.h"])
def test_an_input_is_never_overwritten(bundler, option, name):
    header = bundler.box.write("a.h", "// mine\n")
    (bundler.box.work / "link.cu").symlink_to("kernel.cu")
    assert "would be overwritten" in bundler.refusal('#include "a.h"\n', option, name, status=2)
    assert (bundler.box.work / "kernel.cu").read_text() == '#include "a.h"\n'
    assert header.read_text() == "// mine\n"


def test_a_failure_leaves_an_earlier_bundle_alone(bundler):
    earlier = bundler.bundle("// fine\n")
    assert bundler.run("#include <no.h>\n", "--depfile", "out.d", check=False).returncode == 1
    assert bundler.output.read_text() == earlier
    assert sorted(os.listdir(bundler.box.work)) == ["kernel.cu", "out.cu"]


def test_names_and_macros_stay_text(bundler):
    name = 'a "b\\\n#error c.cu'
    bundler.box.write(name, "__device__ int value = sizeof(__FILE__);\n")
    result = bundler.box.cudashim("bundle", name, "-o-", "-DX=*/\\", "--fragment", "--toolkit", bundler.toolkit.root)
    assert bundler.value(result.stdout) == len(name) + 1


@pytest.mark.parametrize(
    ("source", "options", "cause"),
    [
        ("", ["--arch", "hopper"], "'hopper' is no architecture"),
        ("", ["--arch", "sm_50"], "NVRTC refuses the options -arch=sm_50"),
        ("", ["--std", "c++99"], "c++99"),
        ("", ["--nvrtc-option=-I."], "use bundle's own -I"),
        ("", ["--toolkit", "nowhere"], "nowhere: no CUDA toolkit"),
        ("", ["-o", "no/out.cu"], "its directory does not exist"),
        ("", ["-o", "."], "is a directory"),
        ("", ["--print-options"], "writes no file"),
        ("int x;".encode("utf-16"), [], "UTF-16"),
    ],
)
def test_bad_usage_names_the_cause(bundler, source, options, cause):
    assert cause in bundler.refusal(source, *options, status=2)


def test_a_crash_becomes_an_error():
    with pytest.raises(CudashimError, match="NVRTC crashed: Killed"):
        in_child("NVRTC", lambda: os.kill(os.getpid(), signal.SIGKILL))
