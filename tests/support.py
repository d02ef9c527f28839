"""Real parts by name, and a sandbox in which to run commands as a user would."""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

import testbed

REPOSITORY = Path(__file__).parent.parent
SCRIPTS = Path(sysconfig.get_path("scripts"))
CUDASHIM = str(SCRIPTS / "cudashim")
RUN = [CUDASHIM, "run", "--"]
SYSTEM_PATH = f"{SCRIPTS}:/usr/bin:/bin"


def missing(what):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not installed; .ci/run installs it")


def program(name):
    return shutil.which(name, path=f"{SCRIPTS}:{os.environ['PATH']}") or missing(name)


def part(name):
    """The root of one of the testbed's installations."""
    if name in testbed.SMALL_WHEELS:
        testbed.install(name)
    return testbed.HOME / name if testbed.is_installed(name) else missing(name)


class Toolkit:
    def __init__(self, root):
        self.root = root
        self.nvcc = root / "bin/nvcc"
        self.base = root / "targets/x86_64-linux" if (root / "targets").exists() else root
        self.include = self.base / "include"
        self.cccl = self.include / "cccl" if (self.include / "cccl").exists() else self.include
        self.lib = self.base / "lib"

    @property
    def cub_version(self):
        return int(re.search(r"define CUB_VERSION (\d+)", (self.cccl / "cub/version.cuh").read_text())[1])

    @property
    def cuobjdump(self):
        return self.root / "bin/cuobjdump" if (self.root / "bin/cuobjdump").exists() else missing("cuobjdump")


def toolkit(release):
    """Toolkit "12.1", "12.9" or "13.0" in conda's layout, or in pip's: "13.5", and "wheels" for 13.0."""
    if release == "13.5":
        return Toolkit(part("wheels-13.5") / "nvidia/cu13")
    if release == "wheels":
        return Toolkit(part("wheels-13.0") / "nvidia/cu13")
    if release == "13.0" and not testbed.is_installed("cuda-13.0"):
        return Toolkit(part(testbed.WITHOUT_CONDA) / "nvidia/cu13")
    return Toolkit(part(f"cuda-{release}"))


def stray(name):
    """An include directory with CUDA headers of another release."""
    return {
        "OLD": lambda: part("old") / "include",  # CUB 1.16, which fails loudly
        "QUIET": lambda: part("quiet") / "nvidia/cuda_cccl/include",  # CUB 1.15, which compiles silently
        "RT118": lambda: part("rt118") / "nvidia/cuda_runtime/include",
        "CRT118": lambda: part("rt118") / "nvidia/cuda_nvcc/include",
        "NEW": lambda: part("new") / "include/cccl",  # CCCL 3.2
    }[name]()


class Sandbox:
    """A working directory and a home of its own, with no CUDA on PATH."""

    def __init__(self, root):
        self.root = root
        self.work = root / "work"
        self.home = root / "home"
        self.work.mkdir()
        self.home.mkdir()
        self.environ = {"PATH": SYSTEM_PATH, "HOME": str(self.home), "LANG": "C.UTF-8"}

    def prepend_path(self, *folders):
        self.environ["PATH"] = ":".join([*map(str, folders), self.environ["PATH"]])

    def reach_package_index(self):
        self.environ.update(
            {name: value for name, value in os.environ.items() if re.match("PIP_|UV_|SSL_|.*_PROXY", name, re.I)}
        )

    def write(self, name, text="", executable=False):
        path = self.work / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else os.fsencode(text))
        if executable:
            path.chmod(0o755)
        return path

    def conda_env(self, *contents, name="env"):
        """The `include` of a new conda prefix, with a link to each entry of the directories `contents`."""
        include = self.root / name / "include"
        include.mkdir(parents=True)
        (include.parent / "conda-meta").mkdir()
        for folder in contents:
            for entry in folder.iterdir():
                if not (include / entry.name).exists():
                    (include / entry.name).symlink_to(entry)
        return include

    def installer_layout(self, source):
        """A toolkit laid out as NVIDIA's installer does it, outside any environment."""
        root = self.root / f"installed-{source.root.name}"
        target = root / "targets/x86_64-linux"
        link_tree(source.root / "bin", root / "bin")
        profile = (root / "bin/nvcc.profile").read_text().replace("/../$(_TARGET_DIR_)", "/..")
        (root / "bin/nvcc.profile").unlink()
        (root / "bin/nvcc.profile").write_text(re.sub(r"TOP\)/(include|lib)\b", r"TOP)/$(_TARGET_DIR_)/\1", profile))
        link_tree(source.include, target / "include")
        link_tree(source.lib, target / "lib")
        for link, to in [(root / "include", target / "include"), (root / "lib64", target / "lib")]:
            link.symlink_to(to.relative_to(root))
        for link in (root / "nvvm", target / "nvvm"):
            link.symlink_to(source.root / "nvvm")
        return Toolkit(root)

    def run(self, *command, env=None, check=True, cwd=None, **options):
        """Run a command. `env` adds variables, or with None removes them."""
        environ = {name: str(value) for name, value in {**self.environ, **(env or {})}.items() if value is not None}
        options = {"errors": "surrogateescape", "timeout": 900, **options}
        if "input" not in options:
            options.setdefault("stdin", subprocess.DEVNULL)
        result = subprocess.run(
            list(map(str, command)), env=environ, cwd=cwd or self.work, capture_output=True, **options
        )
        assert not check or result.returncode == 0, f"{command}\n{result.stdout[-4000:]}\n{result.stderr[-4000:]}"
        assert "cudashim: internal" not in result.stderr, result.stderr
        return result

    def cudashim(self, *arguments, **options):
        return self.run(CUDASHIM, *arguments, **options)

    def shims(self, *options):
        return Path(self.cudashim("shims", *(options or ["--nvcc"])).stdout.strip())

    def winner(self, header, *command, suffix=".cpp", **options):
        """The real path of the file that a compiler command includes for <header>."""
        source = self.write(f"winner{suffix}", f"#include <{header}>\n")
        rule = self.run(*command, "-M", source, **options).stdout.replace("\\\n", " ")
        paths = [word.replace("\\ ", " ") for word in re.findall(r"(?:\\ |\S)+", rule)]
        found = [(self.work / path).resolve() for path in paths if path.endswith(f"/{header}")]
        return next(path for path in found if "/cudashim/views/" not in str(path))  # Those only forward.

    def recorder(self, name):
        """A fake compiler that prints its arguments, one a line."""
        return self.write(f"fake/{name}", '#!/bin/sh\nprintf "%s\\n" "$@"\n', executable=True)


def link_tree(source, destination):
    """Copy a tree by hard links where the file system allows, so do not write to the copy's files.

    Linking changes the originals' change times: no test may count on a cached plan that looked at the testbed.
    """
    destination.mkdir(parents=True, exist_ok=True)
    for entry in source.iterdir():
        if entry.is_dir():
            link_tree(entry, destination / entry.name)
        elif entry.exists():
            try:
                os.link(entry.resolve(), destination / entry.name)
            except OSError:
                shutil.copy2(entry, destination / entry.name)


def search_list(verbose_output):
    """The directories that a compiler's -v says #include <...> searches."""
    listed = verbose_output.split("#include <...> search starts here:\n")[1].split("End of search list.")[0]
    return [line[1:] for line in listed.split("\n")[:-1]]


def python_script(text):
    return f"#!{sys.executable} -IS\n{text}"


EXAMPLE = REPOSITORY / "docs/example"
# The C++ library, as a build that passes -nostdinc++ would name it.
LIBSTDCXX_PATTERNS = ["/usr/include/c++/{}", "/usr/include/x86_64-linux-gnu/c++/{}", "/usr/include/c++/{}/backward"]


def libstdcxx():
    version = subprocess.check_output(["g++", "-dumpversion"], text=True).strip()
    return [pattern.format(version) for pattern in LIBSTDCXX_PATTERNS]


def inside(path, folder):
    return Path(folder).resolve() in path.parents


def output(result):
    return result.stdout + result.stderr


def logged(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


CUB_PROGRAM = """
#include <cstdio>
#include <cub/%s>
#include <cub/version.cuh>
__global__ void sum(int *total) {
  __shared__ cub::BlockReduce<int, 32>::TempStorage storage;
  *total = cub::BlockReduce<int, 32>(storage).Sum(threadIdx.x);
}
int main() { std::printf("%%d", CUB_VERSION); }
"""
# With OLD, the first fails to compile. With QUIET, the second compiles and reports the wrong version.
LOUD_PROGRAM = CUB_PROGRAM % "cub.cuh"
QUIET_PROGRAM = CUB_PROGRAM % "block/block_reduce.cuh"
