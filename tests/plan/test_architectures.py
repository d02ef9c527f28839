"""[[arch]] rules, judged by the images in the object."""

import re

import pytest

from support import CUDASHIM, program, toolkit

NEEDS_70 = "#include <cuda/atomic>\n__global__ void k(cuda::atomic<int> *a) { ++*a; }\n"
RULE = '[[arch]]\nfiles = ["src/hash/*.cu"]\n'


def gencodes(*numbers):
    return [f"-gencode=arch=compute_{number},code=sm_{number}" for number in numbers]


def clang(box, version):
    return [program(f"clang++-{version}"), f"--cuda-path={box.installer_layout(toolkit('12.1')).root}"]


def images(box, name="k.o"):
    listing = box.run(toolkit("13.0").cuobjdump, "--list-elf", "--list-ptx", name, check=False).stdout
    found = re.findall(r"sm_(\w+)\.(cubin|ptx)$", listing, re.M)
    return " ".join(sorted({f"{'sm' if kind == 'cubin' else 'ptx'}{number}" for number, kind in found}))


def test_one_file_that_refuses_old_architectures(box):
    command = [toolkit("12.1").nvcc, "-c", *gencodes(50, 70)]
    box.write("src/hash/k.cu", NEEDS_70)
    box.write("src/other.cu", "__global__ void other() {}")
    assert "sm_60 and up" in box.run(*command, "src/hash/k.cu", check=False).stderr
    box.write("cudashim.toml", RULE + "min = 70")
    for source in ("src/other.cu", "src/hash/k.cu"):
        assert box.cudashim(*command, source).stderr == ""
    assert (images(box), images(box, "other.o")) == ("sm70", "sm50 sm70")


@pytest.mark.parametrize(
    ("release", "limits", "flags", "expected"),
    [
        ("12.1", "min = 70", ["-gencode", "arch=compute_50,code=[sm_50,compute_50]", *gencodes(80)], "ptx80 sm80"),
        ("12.1", "min = 70", ["--generate-code", 'code="sm_60,sm_75",arch=compute_60'], "sm75"),
        ("12.1", "min = 70", ["-arch=compute_60", "-code=sm_60,sm_70", "-code", "compute_60"], "ptx70 sm70"),
        ("12.1", "min = 87", ["-arch=all"], "ptx90 sm87 sm89 sm90"),
        ("12.1", "min = 70\nmax = 80", ["--gpu-architecture", "all-major"], "ptx80 sm70 sm80"),
        ("12.1", "min = 90", ["-arch=sm_90a", *gencodes(50)], "ptx90 ptx90a sm90a"),
        ("13.0", "min = 100", [*gencodes(80, "100f")], "sm100f"),
        ("13.0", "max = 89", ["-arch=sm_90a", *gencodes(80)], "ptx80 sm80"),
        ("12.1", "min = 70", ["-optf", "archs.rsp"], "sm70"),
    ],
)
def test_every_spelling(box, release, limits, flags, expected):
    box.write("cudashim.toml", RULE + limits)
    box.write("archs.rsp", " ".join([*gencodes(50, 70), r"-DTEXT=\\\"a\ b\\\""]))
    source = box.write("src/hash/k.cu", "#ifdef TEXT\nstatic_assert(sizeof TEXT == 4);\n#endif\n__global__ void k() {}")
    box.cudashim(toolkit(release).nvcc, "-c", source, *flags)
    assert images(box) in (expected, expected.replace("100f", "100"))


def test_architectures_in_a_variable(box):
    box.write("cudashim.toml", RULE + "min = 70")
    env = {"NVCC_APPEND_FLAGS": " ".join(gencodes(50, 70))}
    box.cudashim(toolkit("12.1").nvcc, "-c", box.write("src/hash/k.cu", NEEDS_70), env=env)
    assert images(box) == "sm70"


def test_link_time_optimisation_under_a_rule_for_the_whole_build(box):
    box.write("cudashim.toml", "[[arch]]\nmin = 70")
    box.write("k.cu", NEEDS_70 + "int main() {}")
    cuda = toolkit("12.1")
    box.cudashim(cuda.nvcc, "-dc", "k.cu", *(f"-gencode=arch=compute_{n},code=lto_{n}" for n in (50, 70)))
    assert box.cudashim(cuda.nvcc, "-dlto", "k.o", *gencodes(50, 70)).stderr == ""
    assert images(box, "a.out") == "sm70"


@pytest.mark.parametrize(("release", "phase"), [("12.9", "-dc"), ("13.0", "-c")])
def test_dlto_with_a_list_of_architectures(box, release, phase):
    box.write("cudashim.toml", "[[arch]]\nmin = 80\nmax = 90")
    box.write("k.cu", "__global__ void k() {}\nint main() {}")
    cuda = toolkit(release)
    command = [cuda.nvcc, "-dlto", "-arch=all-major"]
    assert box.cudashim(*command, phase, "k.cu").stderr == ""
    assert images(box) == "ptx90"  # The rest is LTO's intermediate code, which only the link can show.
    assert box.cudashim(*command, "k.o", f"-L{cuda.lib}").stderr == ""
    assert images(box, "a.out") == "sm80 sm90"
    assert "link separately" in box.cudashim(*command, "k.cu", check=False).stderr
    assert box.cudashim(cuda.nvcc, "-dlto", "-arch=sm_80", "k.cu", f"-L{cuda.lib}").stderr == ""
    box.write("cudashim.toml", '[[arch]]\nfiles = "k.cu"\nmin = 80')
    assert "relocatable" in box.cudashim(*command, phase, "k.cu", check=False).stderr


@pytest.mark.parametrize(
    ("version", "flags"),
    [
        (19, "--offload-arch=sm_50,sm_70 --no-cuda-include-ptx=all --cuda-include-ptx=sm_70"),
        (19, "--cuda-gpu-arch=sm_50 @more.rsp --no-cuda-include-ptx=sm_70"),
        (22, "--offload-arch=sm_50,sm_70 --cuda-include-ptx=all --no-cuda-include-ptx=sm_70"),
        (22, "--cuda-include-ptx=sm_50 --cuda-gpu-arch=sm_50 @more.rsp"),
    ],
)
def test_clang(box, version, flags):
    box.write("more.rsp", "--cuda-gpu-arch=sm_70")
    source = box.write(
        "src/hash/k.cu", "#if __CUDA_ARCH__ && __CUDA_ARCH__ < 700\n#error old\n#endif\n__global__ void k() {}"
    )
    command = [*clang(box, version), "-c", source, *flags.split()]
    assert "error: old" in box.run(*command, check=False).stderr
    box.write("cudashim.toml", RULE + "min = 70")
    box.cudashim(*command)
    assert images(box) == "ptx70 sm70"


def test_architectures_that_the_toolkit_no_longer_knows(box):
    command = [toolkit("13.0").nvcc, "-c", box.write("k.cu", "__global__ void k() {}"), *gencodes(70, 80)]
    assert "Unsupported gpu architecture" in box.run(*command, check=False).stderr
    result = box.cudashim(*command, env={"CUDASHIM_CONFIG": "drop-unknown-architectures"})
    assert result.stderr == "cudashim: dropped sm_70, which this toolkit does not know\n"
    assert images(box) == "sm80"


@pytest.mark.parametrize("nvcc_by", ["PATH", "CUDACXX", "-D"])
@pytest.mark.needs("make")
def test_run_gets_cmake_through_its_compiler_checks(box, nvcc_by):
    cuda = toolkit("13.0")
    box.write("CMakeLists.txt", "cmake_minimum_required(VERSION 3.20)\nproject(p CUDA)\nadd_library(k k.cu)")
    box.write("k.cu", "__global__ void k() {}")
    box.environ["LIBRARY_PATH"] = cuda.lib
    if nvcc_by == "PATH":
        box.prepend_path(cuda.root / "bin")
    env = {"CUDACXX": cuda.nvcc if nvcc_by == "CUDACXX" else None}
    configure = [
        "cmake",
        "-DCMAKE_CUDA_ARCHITECTURES=70;80",
        *([f"-DCMAKE_CUDA_COMPILER={cuda.nvcc}"] * (nvcc_by == "-D")),
    ]
    assert "Unsupported gpu architecture" in box.run(*configure, "-Bplain", env=env, check=False).stderr
    box.write("cudashim.toml", 'use = ["drop-unknown-architectures"]')
    box.cudashim("run", "--", *configure, "-Bbuild", env=env)
    box.cudashim("run", "--", "cmake", "--build", "build", env=env)
    assert images(box, "build/libk.a") == "ptx80 sm80"


@pytest.mark.parametrize("flags", [["-arch=sm_60"], []])
def test_no_architecture_left(box, flags):
    policy = box.write("cudashim.toml", RULE + "min = 70")
    result = box.cudashim(toolkit("12.1").nvcc, "-c", box.write("src/hash/k.cu"), *flags, check=False)
    assert result.returncode == 1
    assert str(policy) in result.stderr
    assert not (box.work / "k.o").exists()


@pytest.mark.parametrize("relocatable", ["-dc", "-rdc=true"])
def test_relocatable_code_is_not_filtered_one_file_at_a_time(box, relocatable):
    command = [toolkit("12.1").nvcc, relocatable, "-c", box.write("src/hash/k.cu", "__global__ void k() {}")]
    box.run(*command, *gencodes(70))
    link = box.run(toolkit("12.1").nvcc, "-dlink", "k.o", *gencodes(50, 70))
    assert "nvlink warning" in link.stderr
    box.write("cudashim.toml", RULE + "min = 70")
    box.cudashim(*command, *gencodes(70, 80))
    assert "relocatable" in box.cudashim(*command, *gencodes(50, 70), check=False).stderr


def test_two_sources_that_need_different_architectures(box):
    box.write("cudashim.toml", RULE + "min = 70")
    sources = [box.write("src/hash/k.cu"), box.write("other.cu")]
    assert "separately" in box.cudashim(toolkit("12.1").nvcc, "-c", *sources, *gencodes(50, 70), check=False).stderr


@pytest.mark.parametrize("compiler", ["nvcc", "clang"])
def test_host_sources_beside_a_cuda_source_do_not_count(box, compiler):
    box.write("cudashim.toml", '[[arch]]\nfiles = "k.*"\nmin = 70')
    for name in ("k.cu", "k.cpp"):
        box.write(name, "__global__ void k() {}")
    box.write("m.cpp")
    if compiler == "nvcc":
        command, sources = [toolkit("12.1").nvcc, *gencodes(50, 70)], ["k.cu", "m.cpp"]
        all_cuda = [*sources, "-x", "cu"]
    else:
        command = [*clang(box, 22), "--offload-arch=sm_50,sm_70"]
        sources, all_cuda = ["-x", "cuda", "k.cpp", "-x", "none", "m.cpp"], ["k.cu", "-x", "cuda", "m.cpp"]
    box.cudashim(*command, "-c", *sources)
    assert images(box) == "sm70"
    assert "separately" in box.cudashim(*command, "-c", *all_cuda, check=False).stderr


@pytest.mark.parametrize(("release", "policy"), [("12.1", "min = 70"), ("13.0", "drop_unknown = true")])
def test_a_host_compile_needs_no_architecture(box, release, policy):
    box.write("cudashim.toml", f"[[arch]]\n{policy}")
    box.cudashim(toolkit(release).nvcc, "-c", box.write("m.cpp"), "-arch=sm_50")
    assert (box.work / "m.o").exists()


def test_preprocessing_takes_the_lowest_architecture_allowed(box):
    box.write("cudashim.toml", RULE + "min = 63")
    source = box.write("src/hash/k.cu", '#if __CUDA_ARCH__ == 700\n#include "seventy.h"\n#endif\n')
    box.write("src/hash/seventy.h")
    nvcc = toolkit("12.1").nvcc
    assert "seventy.h" not in box.run(nvcc, "-M", source).stdout
    for command in ([nvcc, "-M", "-rdc=true", box.write("other.cu")], [nvcc, "-E"], [*clang(box, 19), "-E"]):
        assert "seventy.h" in box.cudashim(*command, source).stdout


def test_a_rule_for_one_file_does_not_leak_to_its_neighbour(box):
    box.write("cudashim.toml", '[[arch]]\nfiles = "k.cu"\nmin = 70')
    for name in ("k", "j"):
        box.cudashim(toolkit("12.1").nvcc, "-c", box.write(f"{name}.cu", "__global__ void k() {}"), *gencodes(50, 70))
    assert (images(box), images(box, "j.o")) == ("sm70", "sm50 sm70")


@pytest.mark.parametrize(
    ("kept", "dropped"),
    [
        ("-c -arch=compute_90a", "-gencode=arch=compute_75,code=sm_75"),
        ("-dc -arch=lto_90", "-gencode=arch=compute_75,code=lto_75"),
        ("-dc -arch=lto_90a", "-gencode=arch=compute_75,code=lto_75"),
        ("-fatbin -dlto -arch=sm_90a", ""),
        ("-dc -dlto -arch=compute_90", ""),
    ],
)
def test_what_is_left_is_what_nvcc_embeds_for_it(box, kept, dropped):
    def embedded(*words):
        return set(re.findall(r"kind=\w+,sm=\w+", box.run(*words, "--dryrun", "k.cu").stderr))

    box.write("cudashim.toml", "[[arch]]\nmin = 80")
    command = [toolkit("13.0").nvcc, *kept.split()]
    assert embedded(CUDASHIM, *command, *dropped.split()) == embedded(*command) != set()


def test_a_fatbin_with_link_time_optimisation(box):
    box.write("cudashim.toml", "[[arch]]\nmin = 100\nmax = 110")
    command = [toolkit("13.0").nvcc, "-fatbin", "-dlto", "-arch=all-major", box.write("k.cu", "__global__ void k() {}")]
    box.cudashim(*command)
    embedded = set(re.findall(r"kind=(\w+),sm=(\w+)", box.cudashim(*command, "--dryrun").stderr))
    assert embedded == {("nvvm", "100"), ("nvvm", "110"), ("ptx", "110")}
