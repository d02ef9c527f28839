"""The audits run in a shell that has no CUDA on PATH."""

import json
import os
import shutil
import struct

import pytest

import testbed
from support import link_tree, part, program, stray, toolkit

USES_CUB = "#include <cub/version.cuh>\n"


def audit(box, folder="."):
    result = box.cudashim("audit", "--json", folder, check=False)
    report = json.loads(result.stdout)
    assert result.returncode == {"ok": 0, "problems": 1, "incomplete": 3}[report["status"]], result.stderr
    return report


def sources(report):
    return {os.path.basename(finding["source"]): finding["kind"] for finding in report["findings"]}


def gaps(report):
    return [gap["kind"] for gap in report["unchecked"]]


def build_object(box, name, text, *command):
    """As a hand-written Makefile does it."""
    (box.work / "obj").mkdir(exist_ok=True)
    box.write(name, text)
    flag = [] if "-MMD" in command else ["-MD"]
    box.run(*command, *flag, "-c", name, "-o", f"obj/{name.rpartition('.')[0]}.o")


def snapshot(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*")}


def after_now(box):
    """Returns once the file system's clock has moved on, however coarse it is."""
    probe = box.write("../clock")
    start = probe.stat().st_ctime_ns
    while probe.stat().st_ctime_ns == start:
        probe.touch()


def write_project(box, system, env):
    cuda = toolkit("13.0")
    box.write("bad one.cu" if system == "Ninja" else "bad.cu", USES_CUB)
    box.write("good.cpp", "#include <cuda_runtime.h>\n")
    if system == "meson":
        flags = f"['-isystem={env}']"
        text = f"project('p', 'cpp', 'cuda')\nstatic_library('p', 'bad.cu', 'good.cpp', cuda_args: {flags},"
        box.write("meson.build", f"{text} cpp_args: ['-I{cuda.include}'])\n")
        return ["meson", "setup", "build"]
    box.write(
        "CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.20)\nproject(p CXX CUDA)\nfile(GLOB all *.cu *.cpp)\nadd_library(p ${all})\n"
        f'target_include_directories(p SYSTEM PRIVATE "{env}" "{cuda.include}")\n',
    )
    return ["cmake", "-G", system, "-B", "build", "-DCMAKE_CUDA_ARCHITECTURES=80"]


@pytest.mark.needs("make")
@pytest.mark.parametrize("system", ["Ninja", "Unix Makefiles", "meson"])
def test_the_remedy_rebuilds_just_the_stray_object(box, system):
    env = box.conda_env(stray("QUIET"))
    building = {"PATH": f"{toolkit('13.0').nvcc.parent}:{box.environ['PATH']}"}
    box.run(*write_project(box, system, env), env=building)
    box.run("make" if "Make" in system else "ninja", "-C", "build", env=building)
    before = snapshot(box.work)
    report = audit(box, "build")
    assert snapshot(box.work) == before
    [finding] = report["findings"]
    assert os.path.basename(finding["source"]).startswith("bad")
    assert [header["release"] for header in finding["headers"]] == ["CUB 1.15.1"]
    assert (report["objects"], report["unchecked"], report["toolkit"]["version"]) == (2, [], "13.0")
    assert "cub/version.cuh" in box.cudashim("audit", "build", check=False).stdout

    box.run("bash", "-ec", "\n".join(report["remedy"]), env=building)
    assert audit(box, "build")["status"] == "ok"
    [good] = (box.work / "build").rglob("good.cpp.o")
    assert good.stat().st_mtime_ns == before[good]


def test_a_pytorch_extensions_folder(box):
    cuda, torch = toolkit("13.0"), part("torch-2.14.1")
    box.write("k.cu", USES_CUB)
    box.write("h.cpp", "#include <cstdio>\n")
    script = (
        "from torch.utils import cpp_extension as e\n"
        "e._write_ninja_file_and_compile_objects(['{0}/k.cu', '{0}/h.cpp'], ['{0}/b/k.o', '{0}/b/h.o'], [], [],"
        " ['-isystem', '{1}'], [], None, None, None, None, '{0}/b', False, True, False)"
    ).format(box.work, box.conda_env(stray("QUIET")))
    box.run(testbed.python_of("torch-2.14.1"), "-c", script, env={"PYTHONPATH": torch, "CUDA_HOME": cuda.root})
    report = audit(box, "b")
    assert sources(report) == {"k.cu": "stray-headers"}
    assert report["remedy"] == ["rm -f b/k.o"]  # Running ninja would not link the extension again.
    assert [(gap["kind"], gap["paths"]) for gap in report["unchecked"]] == [
        ("no-system-headers", [f"{box.work}/b/h.o"])
    ]


@pytest.mark.parametrize(
    ("release", "flags", "header", "found"),
    [
        ("12.1", "-I {RT118}", "cuda_fp16.h", "CUDA 11.8"),
        ("13.0", "-I {OLD}", "thrust/version.h", "Thrust 1.16.0"),
        ("13.0", "-isystem {prefix12}", "cub/version.cuh", "CUB 2.0.1"),
        ("12.1", "-I {prefix12}", "cub/version.cuh", None),  # A faithful copy.
        ("13.0", "-isystem {NEW}", "cub/version.cuh", None),  # An upgrade.
        ("13.0", "-I third_party", "cub/version.cuh", None),  # The project's own, though older.
        ("13.0", "-I own", "math_functions.h", None),
        ("13.0", "-isystem {env}", "cusparse.h", None),  # The toolkit has none.
    ],
)
def test_what_counts_as_stray(box, release, flags, header, found):
    link_tree(stray("QUIET") / "cub", box.work / "third_party/cub")
    box.write("own/math_functions.h", "int own;")
    env = box.conda_env(stray("RT118"))
    (env / "cusparse.h").write_text("// NVIDIA")
    names = {name: stray(name) for name in ("RT118", "OLD", "NEW")}
    flags = flags.format(**names, env=env, prefix12=toolkit("12.1").root / "include").split()
    build_object(box, "a.cpp", f"#include <cuda_runtime.h>\n#include <{header}>\n", toolkit(release).nvcc, *flags)
    report = audit(box, "obj")
    assert [finding["headers"][0]["release"] for finding in report["findings"]] == ([found] if found else [])
    assert (report["objects"], report["unchecked"]) == (1, [])


@pytest.mark.parametrize("top", [".", "{work}"])
def test_a_vendored_copy_beside_the_sources_directory(box, top):
    link_tree(stray("QUIET") / "cub", box.work / "third_party/cub")
    box.write("src/a.cu", USES_CUB)
    box.write("out/keep")
    words = f"-MD -I {top}/third_party -c {top}/src/a.cu -o {top}/out/a.o".format(work=box.work).split()
    box.run(toolkit("13.0").nvcc, *words)
    report = audit(box, "out")
    assert ("CUB 1.15.1", "vendored") in [(used["release"], used["verdict"]) for used in report["used"]]
    assert report["status"] == "ok"


def test_cmakes_findcuda_keeps_lists_of_its_own(box):
    cuda = box.installer_layout(toolkit("13.0"))
    box.write("a.cu", USES_CUB)
    box.write(
        "CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.18)\nproject(p CXX)\nfind_package(CUDA REQUIRED)\n"
        f"cuda_include_directories({stray('QUIET')})\ncuda_add_library(k a.cu)\n",
    )
    program("make")
    box.run("cmake", "-B", "build", f"-DCUDA_TOOLKIT_ROOT_DIR={cuda.root}")
    box.run("make", "-C", "build")
    report = audit(box, "build")
    assert (sources(report), report["unchecked"]) == ({"a.cu": "stray-headers"}, [])


def test_headers_seen_through_a_view_are_the_toolkits(box):
    cuda, env = box.installer_layout(toolkit("13.0")), box.conda_env(stray("QUIET"))
    (env / "cudnn.h").write_text("// env")
    (cuda.cccl / "cudnn.h").write_text("// toolkit")
    build_object(box, "a.cpp", USES_CUB, "cudashim", program("clang++-19"), "-isystem", env, "-isystem", cuda.include)
    assert "/views/" in (box.work / "obj/a.d").read_text()
    report = audit(box)
    assert ("CUB 3.0.1", "toolkit") in [(used["release"], used["verdict"]) for used in report["used"]]
    assert report["status"] == "ok"


def test_two_releases_in_one_build(box):
    build_object(box, "k.cu", "", toolkit("13.0").nvcc)
    build_object(box, "plain.c", "", "gcc")
    assert audit(box)["status"] == "ok"
    build_object(box, "h.cpp", "#include <cuda_runtime.h>\n", "g++", "-I", toolkit("12.1").include)
    report = audit(box)
    assert sources(report) == {"h.cpp": "other-release"}
    assert {used["release"] for used in report["used"]} == {"CUDA 12.1", "CUDA 13.0"}


def test_a_host_object_is_held_to_the_toolkit_that_the_makefile_names(box):
    box.write("Makefile", f"CUDA_HOME ?= {toolkit('12.1').root}\n")
    build_object(box, "h.cpp", USES_CUB, "g++", "-isystem", box.conda_env(stray("OLD")))
    report = audit(box, "obj")
    assert (sources(report), report["toolkit"]["version"]) == ({"h.cpp": "stray-headers"}, "12.1")


def test_no_success_without_complete_data(box):
    assert gaps(audit(box)) == ["no-data"]
    env = box.conda_env(stray("QUIET"))
    build_object(box, "a.cpp", USES_CUB, "g++", "-MMD", "-isystem", env)
    assert gaps(audit(box)) == ["no-system-headers"]
    build_object(box, "a.cpp", "", "g++")
    box.run("g++", "-c", "a.cpp", "-o", "b.o")
    assert gaps(audit(box)) == ["no-record"]
    build_object(box, "a.cpp", USES_CUB, "g++", "-I", env)
    shutil.rmtree(env)
    assert "header-gone" in gaps(audit(box))


@pytest.mark.needs("make")
def test_mmd_among_a_cmake_targets_options(box):
    box.write("a.cpp", USES_CUB)
    box.write(
        "CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.20)\nproject(p CXX)\nadd_compile_options(-MMD)\nadd_library(p a.cpp)\n"
        f"target_include_directories(p SYSTEM PRIVATE {stray('QUIET')})\n",
    )
    box.run("cmake", "-G", "Unix Makefiles", "-B", "build")
    box.run("make", "-C", "build")
    assert "version.cuh" not in (box.work / "build/CMakeFiles/p.dir/a.cpp.o.d").read_text()
    assert gaps(audit(box, "build")) == ["no-system-headers"]


def test_objects_behind_a_link_or_called_obj_are_not_passed_over(box):
    build_object(box, "a.cpp", "", "g++")
    box.write("obj/mesh.obj", "v 0 0 0\n")
    (box.work / "scratch").mkdir()
    for name, target in [("up", ".."), ("self", "."), ("cuda", toolkit("13.0").root), ("more", "../scratch")]:
        (box.work / "obj" / name).symlink_to(target)
    assert audit(box, "obj")["status"] == "ok"
    box.run("g++", "-MD", "-c", "a.cpp", "-o", "obj/more/b.o")
    box.run("g++", "-c", "a.cpp", "-o", "obj/c.obj")
    assert {gap["kind"]: gap["paths"] for gap in audit(box, "obj")["unchecked"]} == {
        "no-record": [f"{box.work}/obj/c.obj"],
        "linked-directory": [f"{box.work}/obj/more"],
    }
    assert audit(box, "obj/more")["status"] == "ok"


@pytest.mark.parametrize("replaced", ["include/cub", "include"])
def test_headers_that_were_replaced_after_the_build(box, replaced):
    cuda, env = toolkit("13.0"), box.conda_env()
    shutil.copytree(stray("QUIET") / "cub", env / "cub")
    shutil.copytree(cuda.cccl / "cub", box.root / "good/include/cub")
    build_object(box, "a.cpp", USES_CUB, cuda.nvcc, "-I", env)
    assert audit(box)["status"] == "problems"
    after_now(box)
    shutil.rmtree(env.parent / replaced)
    box.run("cp", "-al", box.root / "good" / replaced, env.parent / replaced)
    assert (env / "cub/version.cuh").stat().st_mtime < (box.work / "obj/a.o").stat().st_mtime
    assert (audit(box)["status"], gaps(audit(box))) == ("incomplete", ["header-changed"])
    build_object(box, "a.cpp", USES_CUB, cuda.nvcc, "-I", env)
    assert audit(box)["status"] == "ok"


def test_a_toolkit_link_that_was_repointed_between_two_objects(box):
    (box.work / "cuda").symlink_to("alternative")
    for release in ("12.1", "13.0"):
        after_now(box)
        box.run("ln", "-sfn", toolkit(release).root, "alternative")
        check = f"static_assert(__CUDACC_VER_MAJOR__ == {release[:2]});\n#include <cuda_runtime.h>\n"
        build_object(box, f"{release}.cpp", check, box.work / "cuda/bin/nvcc")
    [gap] = audit(box, "obj")["unchecked"]
    assert (gap["kind"], gap["paths"]) == ("header-changed", [f"{box.work}/obj/12.1.o"])


def test_new_packages_hard_links_and_copies_outdate_nothing(box):
    cuda, env = toolkit("13.0"), box.conda_env()
    shutil.copytree(cuda.cccl / "thrust", env / "thrust")
    shutil.copy2(cuda.include / "vector_types.h", env)
    shutil.copytree(stray("QUIET") / "cub", box.work / "third_party/cub")
    text = f"{USES_CUB}#include <thrust/version.h>\n#include <vector_types.h>\n"
    build_object(box, "a.cpp", text, cuda.nvcc, "-I", env, "-Ithird_party")
    after_now(box)
    link_tree(env, box.root / "second-env/include")
    (env / "zlib.h").touch()
    (env.parent / "share").mkdir()
    assert (env / "thrust/version.h").stat().st_ctime_ns > (box.work / "obj/a.o").stat().st_ctime_ns
    assert audit(box)["status"] == "ok"
    (box.root / "copy").mkdir()
    for name in ("obj", "a.cpp", "third_party"):
        after_now(box)
        box.run("cp", "-r", name, box.root / "copy")
    assert audit(box, box.root / "copy")["status"] == "ok"


def test_an_object_that_was_compiled_again_behind_ninjas_back(box):
    command = f"{toolkit('13.0').nvcc} -c a.cpp"
    box.write("b/a.cpp", USES_CUB)
    box.write("b/build.ninja", f"rule c\n command = {command} -MD\n depfile = a.d\n deps = gcc\nbuild a.o: c a.cpp\n")
    box.run("ninja", "-C", "b")
    after_now(box)
    box.run("cp", "-r", "b", "copy")
    assert audit(box, "b")["status"] == audit(box, "copy")["status"] == "ok"
    box.run(*command.split(), "-I", stray("QUIET"), cwd=box.work / "b")
    assert "STALE" in box.run("ninja", "-C", "b", "-t", "deps").stdout
    assert gaps(audit(box, "b")) == ["stale-record"]
    box.run("ninja", "-C", "b")
    assert audit(box, "b")["status"] == "ok"


def test_the_remedy_finds_the_object_of_a_separate_dependency_step(box):
    command = [toolkit("13.0").nvcc, "-I", stray("QUIET"), box.write("a.cpp", USES_CUB).name]
    rule = box.run(*command, "-M").stdout
    assert rule.startswith("a.o")
    box.write("deps/a.d", rule)
    assert (audit(box)["status"], audit(box)["remedy"]) == ("problems", [])
    box.run(*command, "-c", "-o", box.write("obj/a.o"))
    assert (audit(box)["remedy"], gaps(audit(box))) == (["rm -f obj/a.o"], [])
    box.write("other/a.o")
    assert (audit(box)["remedy"], gaps(audit(box))) == ([], ["no-record"])


@pytest.mark.parametrize("top", ["{work}/", ""])
@pytest.mark.parametrize("depfile", ["obj/a.d", "deps/a.d"])
def test_the_remedy_stays_inside_a_copied_tree(box, top, depfile):
    box.write("a.cpp", USES_CUB)
    box.write("build/obj/a.o")
    target = f"{top}build/obj/a.o".format(work=box.work)
    flags = ["-I", stray("QUIET"), "-MD", "-MF", box.write(f"build/{depfile}")]
    box.run(toolkit("13.0").nvcc, *flags, "-c", "a.cpp", "-o", target)
    box.run("cp", "-a", "build", "copy")
    assert (box.work / "copy" / depfile).read_text().startswith(target)
    report = audit(box, "copy")
    assert (report["remedy"], gaps(report)) == (["rm -f copy/obj/a.o"], [])
    (box.work / "copy/obj/a.o").unlink()
    assert box.cudashim("audit", "--print0", "copy", check=False).stdout == ""
    text = box.cudashim("audit", "copy", check=False).stdout
    assert "outside copy" in text and "rm -f" not in text


def test_strange_names_survive_into_the_remedy(box):
    name = "we ird [red]$x#\udcff"
    build_object(box, f"{name}.cpp", USES_CUB, "g++", "-MP", "-I", stray("QUIET"))
    box.write("Makefile", f"NVCC = {toolkit('13.0').nvcc}\n")
    text = box.cudashim("audit", ".", check=False).stdout
    assert "we ird [red]$x#\\xff.cpp" in text
    assert box.cudashim("audit", "--print0", ".", check=False).stdout == f"{box.work}/obj/{name}.o\0"
    box.run("sh", "-c", next(line for line in text.splitlines() if "rm -f" in line))
    assert os.listdir(box.work / "obj") == [f"{name}.d"]


def test_a_depfile_with_crlf_and_a_byte_order_mark(box):
    build_object(box, "a.cpp", USES_CUB, toolkit("13.0").nvcc, "-I", stray("QUIET"))
    clean, depfile = audit(box), box.work / "obj/a.d"
    depfile.write_bytes(b"\xef\xbb\xbf" + depfile.read_bytes().replace(b"\n", b"\r\n"))
    assert audit(box) == clean
    assert clean["findings"]


_LOG = b"# ninjadeps\n" + struct.pack("=I", 4)
_PATH = struct.pack("=I4si", 8, b"a.o", ~0)


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        (".ninja_deps", b"", "byte 0: this is not"),
        (".ninja_deps", b"# ninjadeps\n\x09\0\0\0", "byte 12: format version 9"),
        (".ninja_deps", _LOG + _PATH + _PATH[:-1], "byte 28: the file ends inside"),
        (".ninja_deps", _LOG + _PATH + _PATH, "byte 28: a path has the wrong checksum"),
        (".ninja_deps", _LOG + _PATH + struct.pack("=5I", 1 << 31 | 16, 0, 0, 0, 7), "byte 28: an entry names"),
        (".ninja_deps", _LOG + b"\xff" * 8, "byte 16: a record is larger"),
        ("a.d", b"a.o: a.c \\\n a.h\nnonsense\n", "line 3: expected a rule"),
        ("a.d", b"a.o: a.c \\\n a.h \\\n", "line 2: the file ends in the middle"),
        ("a.d", "a.o: a.c".encode("utf-16"), "line 1: a depfile cannot hold a NUL"),
    ],
)
def test_damaged_data_is_named_with_its_place(box, name, data, message):
    box.write(f"build/{name}", data)
    result = box.cudashim("audit", "build", check=False)
    assert result.returncode == 2
    assert f"build/{name}: {message}" in result.stderr


def test_a_directory_that_is_not_there(box):
    result = box.cudashim("audit", "nowhere", check=False)
    assert (result.returncode, result.stderr) == (2, "cudashim: nowhere: no such directory\n")
