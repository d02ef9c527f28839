"""With only the shims on PATH, nvcc gets one of its own exactly where its host compiler's will not do."""

import pytest

from projects import GUARD
from support import link_tree, part, toolkit


def shims_for_this_shell(box):
    folder = box.cudashim("shims").stdout.strip()
    box.prepend_path(folder)
    return folder


def test_an_ordinary_nvcc_is_fixed_beneath_and_keeps_its_place_on_path(box, cuda):
    shims_for_this_shell(box)
    assert box.run("sh", "-c", "command -v nvcc").stdout == f"{cuda.nvcc}\n"
    box.run("sh", "-c", f"nvcc -I $POLLUTED -c {box.write('k.cu', GUARD)}")


@pytest.mark.parametrize("host", ["beside it", "by its path", "by a bare name"])
def test_condas_nvcc(box, cuda, host):
    prefix, gcc = box.root / "conda", part("conda-gcc") / "bin/x86_64-conda-linux-gnu-c++"
    link_tree(toolkit("12.9").root / "bin", prefix / "bin")
    for name in ("targets", "nvvm"):
        link_tree(toolkit("12.9").root / name, prefix / name)
    for name in ("gcc", gcc.name):
        (prefix / "bin" / name).symlink_to(gcc)
    box.prepend_path(prefix / "bin")
    box.environ["NVCC_PREPEND_FLAGS"] = {"beside it": None, "by its path": f"-ccbin={gcc}"}.get(
        host, f"-ccbin={gcc.name}"
    )
    script = f"nvcc -I $POLLUTED -c {box.write('k.cu', GUARD)}"
    assert "stray CUB" in box.run("sh", "-c", script, check=False).stderr
    shims_for_this_shell(box)
    box.run("sh", "-c", script)


def test_a_policy_about_architectures_needs_the_nvcc_shim(box, cuda):
    box.write("cudashim.toml", "[[arch]]\nmin = 80")
    assert box.run("sh", "-c", "command -v nvcc", env={"PATH": shims_for_this_shell(box) + ":/bin"}).stdout


@pytest.mark.quick
def test_without_an_nvcc_there_is_no_shim_for_it_unless_asked(box):
    assert (box.shims("--nvcc") / "nvcc").exists()
    shims_for_this_shell(box)
    assert box.run("sh", "-c", "command -v nvcc", check=False).stdout == ""
