"""`--arch`, judged by the images in the object."""

import re

import pytest

from support import program, toolkit


def gencodes(*names):
    return [f"-gencode=arch=compute_{name},code=sm_{name}" for name in names]


def compiled(box, arch, *command):
    box.write("k.cu", "__global__ void k() {}")
    result = box.cudashim("run", "--arch", arch, "--", *command, "-c", "k.cu")
    listing = box.run(toolkit("13.0").cuobjdump, "--list-elf", "--list-ptx", "k.o", check=False).stdout
    found = re.findall(r"sm_(\w+)\.(cubin|ptx)$", listing, re.M)
    return " ".join(sorted({f"{'sm' if kind == 'cubin' else 'ptx'}{name}" for name, kind in found})), result.stderr


@pytest.mark.parametrize(
    ("arch", "flags", "expected"),
    [
        ("90", gencodes(75, 80, 87, 90, 100, 103, 110, 120, 121), "sm90"),
        ("8.6;9.0", gencodes(75, 80, 89, "90a", 100), "sm80 sm90a"),
        ("sm_86,sm_90a", ["-arch=all"], "sm86 sm90"),
        ("10.3", gencodes(90, "100f", 120), "sm100"),
        ("8.9 12.0", [*gencodes(80, 86), "-gencode=arch=compute_90,code=compute_90"], "ptx90 sm86"),
        ("10.3", [*gencodes("100a"), "-gencode=arch=compute_90,code=compute_90"], "ptx90"),
        ("8.0", gencodes(70, 80), "sm80"),
    ],
)
def test_only_what_the_gpus_would_run_is_kept(box, arch, flags, expected):
    images, said = compiled(box, arch, toolkit("13.0").nvcc, *flags)
    assert images == expected and "added" not in said


@pytest.mark.parametrize(("release", "arch", "expected"), [("13.0", "9.0a", "sm90a"), ("12.1", "12.0", "ptx90")])
def test_a_gpu_that_nothing_runs_on_gets_its_own(box, release, arch, expected):
    images, said = compiled(box, arch, toolkit(release).nvcc, *gencodes(75, 80))
    assert images == expected and "--arch: added" in said


def test_clang(box):
    clang = [program("clang++-19"), f"--cuda-path={box.installer_layout(toolkit('12.1')).root}"]
    images, _ = compiled(box, "8.6", *clang, *(f"--offload-arch=sm_{number}" for number in (70, 80, 90)))
    assert images in ("sm80", "ptx80 sm80")


def test_native_is_every_gpu_present(bare):
    bare.gpus("8.6 9.0 8.6")
    assert compiled(bare, "native", toolkit("13.0").nvcc, *gencodes(75, 86, 90, 100))[0] == "sm86 sm90"


def test_the_build_discovers_nothing_new(bare):
    assert bare.variables("--arch", "8.6") == bare.variables()


@pytest.mark.parametrize(
    ("arch", "message"),
    [
        ("native", "no NVIDIA GPU was found"),
        ("8.6,ampere", '"ampere" is not'),
        ("12", '"12" is not'),
        ("", '"" is not'),
    ],
)
def test_what_names_no_gpu_is_refused(box, arch, message):
    result = box.cudashim("run", "--arch", arch, "--", "true", env={"CUDA_VISIBLE_DEVICES": ""}, check=False)
    assert (result.returncode, result.stderr.count("\n")) == (2, 1) and message in result.stderr
