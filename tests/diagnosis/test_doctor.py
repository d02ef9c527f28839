"""Each fault is first shown with the real compiler. What cannot be installed here is made by editing a copy."""

import json
import re
import shutil

import pytest

from support import Toolkit, link_tree, part, program, stray, toolkit


def doctor(box, **env):
    result = box.cudashim("doctor", "--json", env=env, check=False)
    report = json.loads(result.stdout)
    problems = {finding["kind"]: finding for finding in report["findings"] if finding["fixer"] != "nobody"}
    assert result.returncode == bool(problems), result.stderr
    return problems, report


def errors(box, compiler, text, *flags, **keywords):
    result = box.run(compiler, *flags, "-c", box.write("k.cu", text), check=False, **keywords)
    assert result.returncode
    return result.stdout + result.stderr


def rewrite(path, pattern, replacement):
    """The copies are hard links, so never write into one."""
    text, count = re.subn(pattern, replacement, path.read_text())
    assert count
    path.unlink()
    path.write_text(text)


def after_remedy(box, finding, command, **keywords):
    return box.run("bash", "-ec", "\n".join([*finding["remedy"], command]), **keywords)


@pytest.fixture
def own_cuda(box):
    cuda = box.installer_layout(toolkit("13.0"))
    box.prepend_path(cuda.nvcc.parent)
    return cuda


def virtualenv(box, wheels):
    site = box.root / "venv/lib/python3.11/site-packages"
    link_tree(part(wheels), site)
    (box.root / "venv/pyvenv.cfg").touch()
    box.environ["VIRTUAL_ENV"] = str(box.root / "venv")
    return site


@pytest.mark.parametrize("release", ["12.1", "12.9", "13.0", "wheels"])
def test_a_healthy_toolkit_raises_no_alarm(box, release):
    cuda = toolkit(release)
    box.prepend_path(cuda.nvcc.parent)
    problems, report = doctor(box, CONDA_PREFIX=cuda.root if release != "wheels" else None, CUDA_HOME=cuda.root)
    alone = box.run("nvcc", box.write("k.cu", "int main() {}"), check=False).returncode == 0
    assert (list(problems), report["shadows"]) == ([] if alone else ["cmake-needs-more", "needs-repair"], [])
    assert report["trial"]["passed"] and report["verdict"].startswith("Ready") == alone
    assert [entry["root"] for entry in report["toolkits"] if entry["active"]] == [str(cuda.root)]
    assert [entry["family"] for entry in report["compilers"] if entry["under_nvcc"]] == ["gcc"]


def test_a_shell_without_cuda_or_a_newer_cccl_raises_no_alarm(box):
    problems, report = doctor(box)
    assert ("no-nvcc" in problems) == bool(report["toolkits"])
    box.prepend_path(toolkit("13.0").nvcc.parent)
    problems, report = doctor(box, CONDA_PREFIX=box.conda_env(stray("NEW")).parent)
    assert problems == {}
    assert "CUB 3.2.0" in [shadow["release"] for shadow in report["shadows"]]


def test_an_environments_cccl_directory_shadows_nothing(box):
    cuda = toolkit("13.0")
    box.prepend_path(cuda.nvcc.parent)
    winner = box.winner("cub/version.cuh", "nvcc", "-I", part("new") / "include")
    assert winner == (cuda.cccl / "cub/version.cuh").resolve()
    problems, report = doctor(box, CONDA_PREFIX=part("new"))
    assert (problems, report["shadows"]) == ({}, [])


@pytest.mark.parametrize("release", ["12.1", "13.0"])
def test_a_conda_package_that_shadows_is_named_and_cudashim_fixes_it(box, release):
    box.prepend_path(toolkit(release).nvcc.parent)
    problems, report = doctor(box, CONDA_PREFIX=part("old"))
    assert {kind: finding["fixer"] for kind, finding in problems.items()} == {"shadowed-headers": "cudashim"}
    packages = {shadow["package"] for shadow in report["shadows"]}
    assert packages == {"conda package cub 1.16.0", "conda package thrust 1.16.0"}
    command = f"nvcc -isystem {stray('OLD')} -isystem {toolkit(release).include} -M k.cpp"
    box.write("k.cpp", "#include <cub/version.cuh>\n")
    assert f"{stray('OLD')}/cub" in box.run("bash", "-c", command).stdout
    assert f"{stray('OLD')}/cub" not in after_remedy(box, problems["shadowed-headers"], command).stdout


def test_a_hooked_shell_is_not_told_to_hook_itself(box):
    folder = toolkit("13.0").nvcc.parent
    box.prepend_path(folder)
    env = {"CONDA_PREFIX": part("old")}
    finding = doctor(box, **env)[0]["shadowed-headers"]
    text = after_remedy(box, finding, "cudashim doctor", env=env).stdout
    assert "hook already covers this" in text and "eval" not in text
    for undoing in ("LD_PRELOAD=", "CUDASHIM_DISABLE=1"):
        assert "eval" in after_remedy(box, finding, f"{undoing} cudashim doctor", env=env, check=False).stdout


def test_a_wheel_that_shadows_is_named(box):
    box.prepend_path(toolkit("13.0").nvcc.parent)
    virtualenv(box, "quiet")
    problems, report = doctor(box)
    assert list(problems) == ["shadowed-headers"]
    assert all(shadow["package"].startswith("pip package nvidia-cuda-cccl-cu11 ") for shadow in report["shadows"])


def test_a_copy_that_no_rule_moves_is_the_users_to_fix(box, own_cuda):
    loose = box.root / "loose"
    for name in ("cub", "thrust"):
        link_tree(stray("OLD") / name, loose / name)
    assert doctor(box, CPATH=f"{loose}:/nowhere")[0]["shadowed-headers"]["fixer"] == "cudashim"
    box.write("cudashim.toml", 'disable = ["toolkit-before-env"]')
    finding = doctor(box, CPATH=f"{loose}:/nowhere")[0]["shadowed-headers"]
    assert (finding["fixer"], finding["remedy"]) == ("user", ["export CPATH=/nowhere"])


def test_wheels_of_two_releases_name_the_pin(box):
    site = virtualenv(box, "wheels-13.0")
    cuda = Toolkit(site / "nvidia/cu13")
    assert "mismatched-parts" not in doctor(box)[0]
    rewrite(cuda.include / "cuda_runtime_api.h", r"(define CUDART_VERSION +)13000", r"\g<1>13020")
    assert "headers are incompatible" in errors(box, cuda.nvcc, "#include <cuda/std/version>\n")
    finding = doctor(box)[0]["mismatched-parts"]
    assert "nvidia-cuda-runtime" in finding["summary"]
    assert "'nvidia-cuda-nvcc==13.2.*'" in finding["remedy"][-1]


def test_cuda_home_of_another_release(box):
    box.prepend_path(toolkit("13.0").nvcc.parent)
    env = {"CUDA_HOME": toolkit("12.1").root}
    finding = doctor(box, **env)[0]["wrong-nvcc"]
    assert "release 12.1" in after_remedy(box, finding, "cudashim doctor && nvcc --version", env=env).stdout
    assert "no-such-toolkit" in doctor(box, CUDA_HOME="/nowhere")[0]


def test_a_compile_with_the_wrong_nvcc_warns_in_one_line(box):
    other = box.installer_layout(toolkit("12.1"))
    command = [toolkit("13.0").nvcc, "-E", box.write("e.cpp")]
    assert box.cudashim(*command).stderr == ""
    for flags, env in [([], {"CUDA_HOME": other.root}), (["-I", other.include], {})]:
        [line] = box.cudashim(*command, *flags, env=env).stderr.splitlines()
        assert "CUDA 13.0" in line and "CUDA 12.1" in line and "wrong nvcc" in line


def test_cub_and_thrust_of_two_releases(box, own_cuda):
    shutil.rmtree(own_cuda.cccl / "cub")
    link_tree(stray("OLD") / "cub", own_cuda.cccl / "cub")
    assert "cub/" in errors(box, "nvcc", "#include <thrust/system/cuda/config.h>\n#include <cub/util_type.cuh>\n")
    summary = doctor(box)[0]["mixed-cccl"]["summary"]
    assert "CUB is 1.16.0" in summary and "Thrust is 3.0.1" in summary


def test_a_clang_without_the_wrapper(box):
    cuda = box.installer_layout(toolkit("12.1"))
    box.prepend_path(cuda.nvcc.parent)
    flags = [f"--cuda-path={cuda.root}", "--cuda-host-only", "-nocudalib", "-fsyntax-only"]
    assert "noinline" in errors(box, program("clang++-16"), "#include <memory>\n", *flags)
    finding = doctor(box, CUDACXX="clang++-16")[0]["clang-wrappers"]
    after_remedy(box, finding, f"$CUDACXX {' '.join(flags)} k.cu")
    assert doctor(box, CUDACXX=program("clang++-19"))[0] == doctor(box)[0] == {}


def test_a_host_compiler_that_is_too_new(box):
    box.prepend_path(toolkit("13.0").nvcc.parent)
    env = {"NVCC_PREPEND_FLAGS": f"-ccbin {program('clang++-22')}"}
    assert "unsupported clang version" in errors(box, "nvcc", "", env=env)
    finding = doctor(box, **env)[0]["needs-repair"]
    assert "accepts clang up to 20" in finding["summary"]
    after_remedy(box, finding, "nvcc -c k.cu && cudashim doctor", env=env)
    box.write("cudashim.toml", 'disable = ["supported-host-compiler"]')
    after_remedy(box, doctor(box, **env)[0]["host-compiler-too-new"], "nvcc -c k.cu", env=env)


def test_the_limit_for_gcc_is_read_from_the_toolkit(box, own_cuda):
    rewrite(own_cuda.include / "crt/host_config.h", r"#if __GNUC__ > \d+", "#if __GNUC__ > 5")
    rewrite(own_cuda.include / "crt/host_config.h", r"__clang_major__ >= \d+", "__clang_major__ >= 5")
    assert "unsupported GNU version" in errors(box, "nvcc", "")
    problems, report = doctor(box)
    assert "gcc up to 5" in problems["host-compiler-too-new"]["summary"]
    assert not report["trial"]["passed"]


def test_a_glibc_that_is_too_new(box):
    box.write("libc/features.h", "#include_next <features.h>\n#undef __GLIBC_MINOR__\n#define __GLIBC_MINOR__ 41\n")
    box.write("libc/math.h", '#include_next <math.h>\nextern "C" { extern double cospi(double) noexcept(true); }\n')
    box.write("libc/cmath", "#include_next <cmath>\n#include <math.h>\n")
    env = {"CPLUS_INCLUDE_PATH": box.work / "libc"}
    assert "cospi" in errors(box, toolkit("12.9").nvcc, "", env=env)
    assert "glibc-declarations" in doctor(box, **env, CUDACXX=toolkit("12.9").nvcc)[1]["trial"]["repairs"]
    box.write("cudashim.toml", 'disable = ["glibc-declarations"]')
    assert "cospi" in doctor(box, **env, CUDACXX=toolkit("12.9").nvcc)[0]["glibc-too-new"]["summary"]


def test_missing_headers_name_their_packages(box, own_cuda):
    [note] = [finding for finding in doctor(box)[1]["findings"] if finding["kind"] == "optional-headers"]
    assert "cusparse.h (libcusparse-dev, nvidia-cusparse)" in note["summary"]
    for folder in (own_cuda.include / "nv", own_cuda.cccl):
        shutil.rmtree(folder, ignore_errors=True)
    assert "nv/target" in errors(box, "nvcc", "#include <cuda_fp16.h>\n")
    finding = doctor(box)[0]["missing-headers"]
    assert "nv/target" in finding["summary"]
    assert "'cuda-toolkit[cccl]==13.0.*'" in finding["remedy"][0]


@pytest.mark.parametrize(("compiler", "suffix"), [("g++", ".gch"), ("clang++-19", ".pch")])
def test_a_precompiled_header_from_before(box, compiler, suffix):
    cuda = toolkit("13.0")
    box.prepend_path(cuda.nvcc.parent)
    command = [program(compiler), "-isystem", box.conda_env(stray("QUIET")), "-isystem", cuda.include]
    header = box.write("build/all.h", "#include <thrust/version.h>\n")
    precompile = [*command, "-x", "c++-header", header, "-o", f"{header}{suffix}"]
    use = [*command, "-include", header, "-fsyntax-only", box.write("a.cpp", "static_assert(THRUST_VERSION > 3e5);")]
    box.run(*precompile)
    assert "static" in box.cudashim(*use, check=False).stderr
    [finding] = json.loads(box.cudashim("explain", "--json", "--", *use).stdout)["findings"]
    assert "Thrust 1.15.1" in finding["summary"]
    after_remedy(box, doctor(box)[0]["stale-precompiled-header"], "true")
    box.cudashim(*precompile)
    box.cudashim(*use)
    assert doctor(box)[0] == {}


def test_an_nvcc_that_cannot_start(box, own_cuda):
    assert "broken-nvcc" in doctor(box, NVCC_CCBIN="/nowhere/g++")[0]


@pytest.mark.parametrize(
    ("name", "value"), [("CUDACXX", "/nowhere/nvcc"), ("CUDAHOSTCXX", "g++-99"), ("CXX", "env /nowhere/g++ -O2")]
)
def test_a_variable_that_names_a_missing_compiler(box, name, value):
    box.prepend_path(toolkit("13.0").nvcc.parent)
    box.write("CMakeLists.txt", "cmake_minimum_required(VERSION 3.20)\nproject(p CXX CUDA)\n")
    assert box.run("cmake", "-G", "Ninja", "-B", "build", env={name: value}, check=False).returncode
    assert doctor(box, **{name: value})[0]["no-such-compiler"]["remedy"] == [f"unset {name}"]
    assert doctor(box, CUDACXX="nvcc -O2", CUDAHOSTCXX="g++", CXX="env g++ -B /nowhere/gcc")[0] == {}


@pytest.mark.parametrize(("name", "flag"), [("NVCC_APPEND_FLAGS", "--bogus"), ("NVCC_PREPEND_FLAGS", "-arch=sm_70")])
def test_flags_that_nvcc_refuses(box, name, flag):
    box.prepend_path(toolkit("13.0").nvcc.parent)
    sound = {"NVCC_APPEND_FLAGS": "-arch=sm_80 -MD --keep", "NVCC_PREPEND_FLAGS": "-ccbin g++"}
    assert (doctor(box, **sound)[0], list(box.work.iterdir())) == ({}, [])
    env = {**sound, "NVCC_APPEND_FLAGS": "-O2", name: flag}
    said = errors(box, "nvcc", "", env=env)
    finding = doctor(box, **env)[0]["refused-flags"]
    assert finding["summary"].endswith(" ".join(said.split()))
    assert finding["remedy"] == [f"unset {name}"]
    after_remedy(box, finding, "nvcc -c k.cu", env=env)


def test_the_verdict_comes_first_and_the_lists_are_for_verbose(box):
    box.prepend_path(toolkit("13.0").nvcc.parent)
    short, long = box.cudashim("doctor").stdout, box.cudashim("doctor", "--verbose").stdout
    assert short.startswith("Ready to build CUDA") and len(short.splitlines()) < 8
    assert all(word in long and word not in short for word in ("Host compilers", "cusparse.h", "CMake finds"))
    assert box.cudashim("doctor", env={"CUDA_HOME": "/nowhere"}, check=False).stdout.startswith("Not ready")


@pytest.mark.parametrize("step", ["bin/ptxas", "targets/x86_64-linux/lib/libcudart_static.a"])
def test_the_trial_finds_what_no_look_at_the_files_does(box, own_cuda, step):
    (own_cuda.root / step).unlink()
    (own_cuda.root / step).write_text("#!/bin/sh\necho damaged >&2; exit 1\n")
    (own_cuda.root / step).chmod(0o755)
    assert box.run("nvcc", box.write("k.cu", "int main() {}"), check=False).returncode
    problems, report = doctor(box)
    assert "cannot build a small kernel" in problems["trial-failed"]["summary"]
    assert not report["trial"]["passed"]


@pytest.mark.parametrize(
    ("release", "gpu", "driver", "kinds"),
    [
        ("12.1", "8.6", "12.0", []),
        ("12.1", "12.0", "12.8", ["unknown-gpu"]),
        ("13.0", "7.0", "13.0", ["unknown-gpu"]),
        ("13.0", "9.0", "12.4", ["old-driver"]),
    ],
)
def test_the_gpu_and_its_driver(box, release, gpu, driver, kinds):
    smi = f'#!/bin/sh\n[ $# = 0 ] && echo "CUDA Version: {driver}" || echo {gpu}\n'
    box.prepend_path(toolkit(release).nvcc.parent, box.write("fake/nvidia-smi", smi, executable=True).parent)
    problems, report = doctor(box)
    name = f"sm_{gpu.replace('.', '')}"
    assert (list(problems), report["gpus"], report["driver"]) == (kinds, [name], driver)
    assert report["trial"]["architecture"] == (None if kinds == ["unknown-gpu"] else name)


def test_cmake_prefers_the_nvcc_beside_the_cxx_compiler(box):
    box.write("system/nvcc", f'#!/bin/sh\nexec {toolkit("12.1").nvcc} "$@"\n', executable=True)
    (box.work / "system/g++").symlink_to(program("g++"))
    box.write("CMakeLists.txt", "cmake_minimum_required(VERSION 3.20)\nproject(p CXX CUDA)\n")
    box.prepend_path(toolkit("13.0").nvcc.parent)
    box.environ["CXX"] = box.work / "system/g++"
    assert "NVIDIA 12.1" in box.run("cmake", "-GNinja", "-Bone").stdout
    finding = doctor(box)[0]["cmake-takes-another-nvcc"]
    assert "NVIDIA 13.0" in after_remedy(box, finding, "cmake -GNinja -Btwo").stdout


def test_a_temporary_directory_that_is_not_there(box):
    box.prepend_path(toolkit("13.0").nvcc.parent)
    env = {"TMPDIR": box.root / "scratch"}
    assert "Could not open output file" in errors(box, "nvcc", "", env=env)
    problems = doctor(box, **env)[0]
    assert [kind for kind, finding in problems.items() if finding["fixer"] == "user"] == ["temporary-directory"]
    after_remedy(box, problems["temporary-directory"], "nvcc -E k.cu", env=env)


def test_a_bad_policy_is_an_error(box):
    box.write("cudashim.toml", "oder = 1")
    result = box.cudashim("doctor", check=False)
    assert (result.returncode, "cudashim.toml" in result.stderr) == (2, True)
