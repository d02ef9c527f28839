"""Random links, with the linker's own trace (`-t`) as the oracle, for GNU ld, gold and lld beneath each driver."""

import os
import random
import re
import shlex
import shutil

import pytest

from cudashim.compilers.links import link_of
from cudashim.launch import plans
from cudashim.launch.prepare import prepare
from cudashim.plan.call import resolve
from cudashim.plan.draft import Draft
from cudashim.system.machine import Machine
from support import link_tree, program, toolkit

LINKS_PER_WORLD = 15
WORLDS = max(int(os.environ.get("CUDASHIM_PROPERTY_COMMANDS", "0")) // 500, 4)
OURS, OTHERS = ["cudart", "cublas", "cuda"], ["alpha", "beta", "cudnn"]


class World:
    """A toolkit, an environment with another release, and some plain directories. Their libraries are empty."""

    def __init__(self, box, rng):
        self.box, self.rng = box, rng
        box.run("gcc", "-c", box.write("main.c", "int main(void) { return 0; }"))
        box.run(
            "sh", "-c", "gcc -shared -x c /dev/null -o empty.so && gcc -c -x c /dev/null -o e.o && ar rc empty.a e.o"
        )
        self.root = box.root / "cuda"
        link_tree(toolkit("12.1").root / "bin", self.root / "bin")
        self.own = self.root / "targets/x86_64-linux/lib"
        for name in ("cuda_runtime.h", "cuda_runtime_api.h"):
            box.write(self.own / "../include" / name, "#define CUDART_VERSION 12010\n")
        self._fill(self.own, ["libcudart.so.12.1.105", "libcublas.so.12", "libcudadevrt.a", "libcudart_static.a"])
        self._fill(self.own, [f"lib{name}.so" for name in ("cudart", "cublas", "cudnn") if rng.random() < 0.5])
        (self.own / "libcudart.so.12").symlink_to("libcudart.so.12.1.105")
        self._fill(self.own / "stubs", ["libcuda.so"])
        self.env = box.conda_env().parent / "lib"
        self._fill(self.env, ["libcudart.so.13.0.88", "libcudart.so", "libcublas.so", "libcudnn.so"])
        self.plain = [box.work / name for name in ("a", "b", "c")]
        for folder in self.plain:
            self._fill(folder, [f"lib{name}.{kind}" for name in OTHERS for kind in ("so", "a") if rng.random() < 0.5])
        self._fill(self.plain[-1], [f"lib{name}.a" for name in OTHERS])
        (box.work / "bin").mkdir()
        (box.work / "bin/ld.lld").symlink_to(program("ld.lld-19"))

    def _fill(self, folder, files):
        folder.mkdir(parents=True, exist_ok=True)
        for file in files:
            shutil.copy(self.box.work / ("empty.a" if file.endswith(".a") else "empty.so"), folder / file)

    def link(self):
        """A command and its variables."""
        rng = self.rng
        driver = rng.choice(["gcc", "clang", "nvcc"])
        host = (lambda word: ["-Xcompiler", word]) if driver == "nvcc" else lambda word: [word]
        argv = [str({"gcc": program("gcc"), "clang": program("clang-19"), "nvcc": self.root / "bin/nvcc"}[driver])]
        argv += ["-nodlink"] * (driver == "nvcc") + ["main.o", "-Xlinker", "-t"]
        argv += [*host(f"-B{self.box.work}/bin"), *host(f"-fuse-ld={rng.choice(['bfd', 'gold', 'lld'])}")]
        variables = {}
        folders = [*self.plain, *[self.env] * (rng.random() < 0.5)]
        groups = [[f"-L{rng.choice([self.own, self.root / 'lib64'])}"]]
        for folder in rng.sample(folders, len(folders)):
            path = os.path.relpath(folder, self.box.work) if rng.random() < 0.3 else str(folder)
            forms = [
                [f"-L{path}"],
                ["-L", path],
                ["-Xlinker", f"-L{path}"],
                ["-Xlinker", f"--library-path={path}"],
                None,
            ]
            if form := rng.choice([*forms, host(f"-L{path}")]):
                groups.append(form)
            else:
                variables["LIBRARY_PATH"] = ":".join(filter(None, [variables.get("LIBRARY_PATH"), path]))
        for name in rng.sample(OURS + OTHERS, rng.randint(1, 5)):
            static = name in OTHERS and driver != "nvcc" and rng.random() < 0.3
            groups.append(["-Wl,-Bstatic", f"-l{name}", "-Wl,-Bdynamic"] if static else [f"-l{name}"])
        rng.shuffle(groups)
        return argv + [word for group in groups for word in group], variables


def traced(box, argv, environ):
    """Each library of ours that the linker opened, by name; None if the link fails."""
    done = box.run(*argv, env=environ, check=False)
    paths = re.findall(r"[^\s(]*/lib\w+\.(?:so|a)\b[.\d]*", done.stdout)
    found = {re.match(r"lib(\w+)", os.path.basename(path))[1]: (box.work / path).resolve() for path in paths}
    return None if done.returncode else {name: found[name] for name in OURS + OTHERS if name in found}


def check(world, argv, variables):
    box, cwd = world.box, str(world.box.work)
    environ = {**box.environ, **variables}
    machine = Machine(environ, cwd)
    draft = Draft(machine, resolve(machine, argv))
    link = link_of(machine, draft.compiler, draft.command)
    model = {name: link.resolve(machine, name, static) for name, static in link.libraries if name in OURS + OTHERS}
    before = traced(box, argv, environ)
    assert (before is not None) == all(model.values()), "the model of what is missing"
    model = {name: (box.work / path).resolve() for name, path in model.items() if path}
    assert before is None or before.items() <= model.items(), "the model of the order"

    words = ["cudashim", *argv]
    _, command, changed = plans.apply(prepare(Machine(environ, cwd), words), words, environ)
    after = traced(box, command, changed)
    assert after is not None, shlex.join(command)
    for name, path in after.items():  # gold and lld do not list an archive from which they take nothing.
        assert path == model[name] if name in OTHERS else world.own in path.parents, f"{name}: {shlex.join(command)}"
    assert before != after or command == argv, "a link that was right is not edited"
    dynamic = box.run("readelf", "-d", "a.out").stdout
    assert not re.search(r"PATH.*(stubs|/cudashim/)", dynamic)
    again = ["cudashim", *command]
    assert plans.apply(prepare(Machine(environ, cwd), again), again, environ)[1] == command, "twice equals once"


@pytest.mark.parametrize("seed", range(WORLDS))
def test_model_and_plan_agree_with_the_linkers(box, seed, monkeypatch):
    monkeypatch.setenv("HOME", str(box.home))
    world = World(box, random.Random(seed))
    for _ in range(LINKS_PER_WORLD):
        argv, variables = world.link()
        try:
            check(world, argv, variables)
        except Exception as error:
            raise AssertionError(f"in {box.work} with {variables}:\n{shlex.join(argv)}") from error
