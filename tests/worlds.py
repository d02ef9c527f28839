"""Random header trees, and random commands over them, for the property test.

The compilers are real. The headers are one line each, naming the directory they are in.
"""

import os
import shlex

from support import link_tree, program, toolkit

CUB = ["cub/version.cuh", "cub/block/sort.cuh"]
CCCL = [*CUB, "thrust/version.h", "cuda/std/__cccl/version.h", "nv/target"]
RUNTIME = ["cuda_runtime.h", "cuda_runtime_api.h", "cuda_fp16.h", "crt/host_config.h", "math_constants.h"]
TOOLKIT_HEADERS = CCCL + RUNTIME
RETIRED = "cub/retired.cuh"
# The last shares a directory with libcu++. Inside a chosen CCCL it would count as part of that.
OTHERS = ["cudnn.h", "nccl.h", "common.h", "lib/a.h", "lib/b.h", "cuda/mine.h"]
HEADERS = [*TOOLKIT_HEADERS, RETIRED, *OTHERS]
NAMES = ["plain", "two words", "naïve-目录", "a,b", "it's", "a$b"]


class World:
    def __init__(self, root, rng):
        self.root = root
        self.rng = rng
        self.work = root / "project"
        self.work.mkdir(parents=True)
        self.holds = {}
        self.strays = set()
        self.release = rng.choice(["12.1", "13.0"])
        self._make_toolkit()
        for number in range(3):
            self._make_environment(number)
        for number in range(3):
            self._fill(self.work / f"{rng.choice(NAMES)}{number}", self._some([*OTHERS, "math_constants.h"]))
        self._fill(self.work / "third_party", rng.choice([CUB, CCCL]), cccl=rng.choice([(1, 8), (2, 8), (3, 2)]))
        for suffix in (".c", ".cpp", ".cu"):
            lines = (f"#if __has_include(<{name}>)\n#include <{name}>\n#endif\n" for name in HEADERS)
            (self.work / f"all{suffix}").write_text("".join(lines))

    def _some(self, headers):
        return [header for header in headers if self.rng.random() < 0.3]

    def _fill(self, folder, headers, cccl=(1, 16), runtime=11080):
        folder.mkdir(parents=True, exist_ok=True)
        self.holds[folder] = set(headers)
        macros = {
            "cub/version.cuh": f"CUB_VERSION {cccl[0] * 100000 + cccl[1] * 100}",
            "thrust/version.h": f"THRUST_VERSION {cccl[0] * 100000 + cccl[1] * 100}",
            "cuda/std/__cccl/version.h": f"CCCL_VERSION {cccl[0] * 1000000 + cccl[1] * 1000}",
            "cuda_runtime_api.h": f"CUDART_VERSION {runtime}",
        }
        for header in headers:
            (folder / header).parent.mkdir(parents=True, exist_ok=True)
            definition = f"#define {macros[header]}\n" if header in macros else ""
            (folder / header).write_text(f"{definition}FOUND {HEADERS.index(header)} {len(self.holds) - 1}\n")

    def _make_toolkit(self):
        self.toolkit = self.root / "cuda"
        link_tree(toolkit(self.release).root / "bin", self.toolkit / "bin")
        (self.toolkit / "nvvm/libdevice").mkdir(parents=True)
        (self.toolkit / "lib64").mkdir()
        include = self.toolkit / "targets/x86_64-linux/include"
        (self.toolkit / "include").symlink_to(include)
        if self.release == "12.1":
            self._fill(include, TOOLKIT_HEADERS + self._some(OTHERS[:2]), (2, 0), 12010)
        else:
            self._fill(include, RUNTIME + self._some(OTHERS[:2]), runtime=13000)
            self._fill(include / "cccl", CCCL, (3, 0))
        self.toolkit_directories = list(self.holds)
        self.resources = self.root / "resources"
        (self.resources / "include/cuda_wrappers").mkdir(parents=True)
        (self.resources / "include/__clang_cuda_runtime_wrapper.h").touch()

    def _make_environment(self, number):
        rng = self.rng
        prefix = self.root / f"{rng.choice(NAMES)}-env{number}"
        kind = rng.choice(["conda", "venv", "wheel"])
        include = prefix / ("lib/site-packages/nvidia/part/include" if kind == "wheel" else "include")
        if rng.random() < 0.15:
            self._fill(include, CCCL + self._some(OTHERS[:-1]), cccl=(3, 2))
        else:
            parts = [part for part in (CUB, CCCL, [RETIRED], RUNTIME, ["cuda_fp16.h"]) if rng.random() < 0.4]
            self._fill(include, sorted({*(header for part in parts for header in part), *self._some(OTHERS)}))
            self.strays.add(include)
        if kind != "wheel":
            (prefix / ("conda-meta" if kind == "conda" else "pyvenv.cfg")).mkdir()


class Case:
    """One command: `argv`, to run in the world's project with `variables` set."""

    def __init__(self, world, rng, number):
        self.world = world
        self.rng = rng
        self.number = number
        self.files = 0
        self.variables = {"CUDASHIM_TOOLKIT": str(world.toolkit)}
        self.family = rng.choice(["gcc", "gcc", "clang", "nvcc"])
        self.lists_user_headers = rng.random() < 0.3
        self.sysroot = self.family != "nvcc" and rng.random() < 0.1
        self.suffix = rng.choice([".c", ".cpp", ".cpp", ".cu" if self.family == "clang" else ".cpp"])
        groups = [self._mention() for _ in range(rng.randint(1, 7))]
        groups += [rng.choice(self._noise()) for _ in range(rng.randint(0, 2))]
        rng.shuffle(groups)
        self.argv = [*self._compiler(), *self._with_files(groups), "-E", "-w", f"all{self.suffix}"]
        self.argv += ["-Xcompiler", "-v"] if self.family == "nvcc" else ["-v"]
        if rng.random() < 0.3:
            self.argv += ["-Xcompiler", "-Werror=vla"] if self.family == "nvcc" else ["-Werror=vla"]
        if self.lists_user_headers:
            self.argv += ["-Xcompiler", "-MMD,-MF,all.d"] if self.family == "nvcc" else ["-MMD", "-MF", "all.d"]

    def _compiler(self):
        world, sysroot = self.world, [f"--sysroot={self.world.root}"] if self.sysroot else []
        if self.family == "nvcc":
            return [str(world.toolkit / "bin/nvcc"), "-forward-unknown-to-host-compiler"]
        if self.family == "gcc":
            return [program(self.rng.choice(["gcc", "g++"])), *sysroot]
        cuda = [f"--cuda-path={world.toolkit}", "--cuda-host-only", "-nocudalib", f"-resource-dir={world.resources}"]
        clang = program(self.rng.choice(["clang-19", "clang-22"]))
        return [clang, *sysroot, *(cuda if self.suffix == ".cu" else [])]

    def _noise(self):
        """Values that look like include options."""
        decoy = f"-I{next(iter(self.world.toolkit_directories))}"
        return [["-DX=1"], ["-O2"], ["-D", "Y"], ["-Xlinker", decoy], ["-L", decoy], ["-l", "-isystem"]]

    def _path(self):
        rng, world = self.rng, self.world
        folder = rng.choice([*world.holds, *sorted(world.strays), world.root / "absent"])
        spelling = rng.random()
        if spelling < 0.15:
            return os.path.relpath(folder, world.work)
        if spelling < 0.25 and folder.exists():
            link = world.root / f"link{list(world.holds).index(folder)}"
            if not link.exists():
                link.symlink_to(folder)
            return str(link)
        if spelling < 0.35:
            return rng.choice([f"{folder}/", f"{folder}/../{folder.name}"])
        return str(folder)

    def _mention(self):
        rng, path = self.rng, self._path()
        if rng.random() < 0.15:
            name = rng.choice(["CPATH", "CPLUS_INCLUDE_PATH", "C_INCLUDE_PATH"])
            self.variables[name] = ":".join(filter(None, [self.variables.get(name), path]))
            return []
        return self._nvcc_mention(path) if self.family == "nvcc" else self._host_mention(path)

    def _host_mention(self, path):
        rng = self.rng
        if self.sysroot and path.startswith("/") and rng.random() < 0.5:
            return [rng.choice(["-I", "-isystem", "-idirafter"]), "=" + path.removeprefix(str(self.world.root))]
        flag = rng.choice(["-I", "-isystem"])
        forms = [[flag, path], [flag + path]] * 5
        forms += [["-idirafter", path], ["-iquote", path], [f"--include-directory={path}"]]
        forms += [["--include-directory-after", path], ["-Xpreprocessor", flag, "-Xpreprocessor", path]]
        forms += [["-iprefix", path[:3], rng.choice(["-iwithprefix", "-iwithprefixbefore"]), path[3:] or "/"]]
        if "," not in path:
            forms += [[f"-Wp,{flag},{path}"], [f"-Wp,{flag}{path}"]]
        if self.family == "clang":
            forms += [["-Xclang", flag, "-Xclang", path], ["-Xclang", flag + path], ["-cxx-isystem", path]]
            forms += [[f"--config={self._file(shlex.join([flag, path]))}"]]
            forms += [["-Xarch_host", flag + path]] * (self.suffix == ".cu")
        return rng.choice(forms)

    def _nvcc_mention(self, path):
        rng = self.rng
        flag = rng.choice(["-I", "-isystem"])
        quoted = shlex.quote(path).replace("\\", "\\\\").replace(",", "\\,").replace('"', '\\"')
        forms = [["-Xcompiler", f"{flag},{quoted}"], [f"--compiler-options={flag}{quoted}"]]
        forms += [["-Xcompiler", flag, "-Xcompiler", quoted], ["-Xcompiler", f"-idirafter {quoted}"]]
        if "'" not in path:
            value = f'"{path}"' if "," in path else path
            long = {"-I": "--include-path", "-isystem": "--system-include"}[flag]
            forms += [[flag, value], [f"{flag}={value}"], [long, value], [f"-I{value}"]] * 2
            if not set("',") & set(other := self._path()):
                forms += [[flag, f"{value},{other}"]] * 2
        if shlex.quote(path) == path and "," not in path:
            forms += [[f"-isystem{path}"], [f"-Wp,{flag},{path}"], [f"-idirafter{path}"]]
        words = rng.choice(forms)
        if rng.random() < 0.2 and not any(set(' "\\') & set(word) for word in words):
            name = rng.choice(["NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS"])
            self.variables[name] = " ".join([self.variables.get(name, ""), *words])
            return []
        return words

    def _with_files(self, groups):
        """Move runs of options into response files, which may nest."""
        rng = self.rng
        while rng.random() < 0.35:
            start = rng.randrange(len(groups))
            end = rng.randint(start + 1, len(groups))
            words = [word for group in groups[start:end] for word in group]
            if self.family != "nvcc":
                quote = rng.choice([shlex.quote, lambda word: f'"{word}"'])
                groups[start:end] = [[f"@{self._file(rng.choice([' ', chr(10)]).join(map(quote, words)))}"]]
            elif not any(set('"\\') & set(word) for word in words):
                name = self._file(" ".join(word.replace(" ", "\\ ") for word in words))
                groups[start:end] = [rng.choice([["-optf", name], [f"--options-file={name}"]])]
        return [word for group in groups for word in group]

    def _file(self, text):
        self.files += 1
        name = f"./flags-{self.number}-{self.files}"
        (self.world.work / name).write_text(text + "\n")
        return name
