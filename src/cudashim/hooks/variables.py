"""The hooks: every variable that `run` sets and `env` prints."""

from __future__ import annotations

import os
import shlex

from cudashim.errors import UsageError
from cudashim.hooks.cmake import must_hook_compiler_checks
from cudashim.hooks.own_defaults import for_configure
from cudashim.hooks.roots import toolkit_roots
from cudashim.hooks.shims import backend_shims, compilers_on_path, exact_shims, shim_following, shim_for
from cudashim.hooks.undo import other_launchers, record, unhooked
from cudashim.launch.compiler_caches import SAVED_CHECK
from cudashim.policy.discovery import load_policy
from cudashim.store.machine import Machine
from cudashim.toolchain.ambient import ambient_toolkit, configured_toolkit
from cudashim.toolchain.lookup import (
    BUILD_TOOLS,
    CACHES,
    LAUNCHER,
    family_of_name,
    find_compiler,
    is_shim,
    path_directories,
    which,
)
from cudashim.toolchain.probe import ask
from cudashim.toolchain.variables import with_other_host_compilers

_BUILT_IN_CHECKS = ("", "mtime", "content", "none")


def hooked(machine: Machine, with_cuda: bool) -> dict[str, str]:
    """The environment with every hook set. Hooks that are already set are replaced, so twice equals once."""
    plain = Machine(unhooked(machine), machine.cwd)
    load_policy(plain, [])  # A bad policy should stop the build here, once, and not inside a configure check.
    configured_toolkit(plain)
    tools = {name: plain.absolute(path) for name in (*BUILD_TOOLS, *CACHES) if (path := which(plain, name))}
    hooks = toolkit_roots(plain)
    rooted = Machine({**plain.environ, **hooks}, plain.cwd)
    shims, backends = exact_shims(plain, compilers_on_path(plain), tools), backend_shims(plain)
    if ":" in shims[0]:
        raise UsageError(f"{shims[0]} cannot go on PATH, as it has a colon; set XDG_DATA_HOME to a path without one")
    launcher = f"{shims[0]}/{LAUNCHER}"

    hooks.update(_cmake(plain, launcher))
    hooks.update(_runtime_compilers(rooted, launcher))
    hooks.update(_host_compilers(plain, backends))
    hooks.update(_caches(plain, launcher))
    hooks.update(_own_settings(rooted, with_cuda))
    search_paths = {
        "PATH": ":".join([*shims, plain.getenv("PATH") or ":".join(path_directories(plain))]),
        "COMPILER_PATH": ":".join(filter(None, [backends, plain.getenv("COMPILER_PATH")])),
    }
    return {**plain.environ, **hooks, **search_paths, **record(plain.environ, hooks)}


def _cmake(machine: Machine, launcher: str) -> dict[str, str]:
    hooks = {}
    for name in (f"CMAKE_{language}_COMPILER_LAUNCHER" for language in ("C", "CXX", "CUDA")):
        hooks[name] = ";".join([launcher, *other_launchers(machine, name)])
    if must_hook_compiler_checks(machine):
        toolkit = None if which(machine, "nvcc") else ambient_toolkit(machine)
        name, space, flags = (machine.getenv("CUDACXX") or (toolkit.nvcc if toolkit else "")).partition(" ")
        if "/" in name and (compiler := find_compiler(machine, name)):
            hooks["CUDACXX"] = shim_for(machine, machine.absolute(compiler.path)) + space + flags
    return hooks


def _runtime_compilers(machine: Machine, launcher: str) -> dict[str, str]:
    """PyTorch's extensions, CuPy and OpenMM run nvcc by its full path unless a variable says otherwise."""
    hooks = {}

    def for_ninja(words: list[str]) -> str:
        return shlex.join(words).replace("$", "$$")

    if given := machine.getenv("PYTORCH_NVCC"):
        hooks["PYTORCH_NVCC"] = f"{for_ninja([launcher])} {given}"
    elif default := _nvcc_under(machine, "CUDA_HOME"):
        # Setting the variable turns off PyTorch's own use of a cache.
        caches = () if machine.getenv("TORCH_NO_COMPILER_WRAPPER") else CACHES
        cache = [name for name in caches if which(machine, name)][:1]
        hooks["PYTORCH_NVCC"] = for_ninja([launcher, *cache, shim_following(machine, "CUDA_HOME", default)])

    for name in ("NVCC", "OPENMM_CUDA_COMPILER"):
        given = machine.getenv(name)
        compiler = find_compiler(machine, given) if given else None
        path = compiler.path if compiler else _unnamed_nvcc(machine)
        if given and not compiler:  # Several words. CuPy splits them at blanks, and the launcher is on PATH.
            hooks[name] = f"{LAUNCHER} {given}"
        elif path and ("/" in given or not given):  # A name leads to a shim as it is.
            shim = shim_for(machine, machine.absolute(path))
            hooks[name] = shim if shlex.quote(shim) == shim else f"{LAUNCHER} {path}"
    if "NVCC" in hooks and not machine.getenv("NVCC"):
        hooks.update(for_configure(machine, hooks["NVCC"]))
    return hooks


def _nvcc_under(machine: Machine, variable: str) -> str:
    """That of the toolkit in a variable, or if it is unset, of this shell's."""
    root, toolkit = machine.getenv(variable), ambient_toolkit(machine)
    nvcc = os.path.join(root, "bin/nvcc") if root else toolkit.nvcc if toolkit else ""
    return machine.absolute(nvcc) if machine.is_program(nvcc) else ""


def _unnamed_nvcc(machine: Machine) -> str:
    """The one that CuPy runs when NVCC is unset."""
    on_path = None if machine.getenv("CUDA_PATH") else find_compiler(machine, "nvcc")
    return machine.absolute(on_path.path) if on_path else _nvcc_under(machine, "CUDA_PATH")


def _host_compilers(machine: Machine, backends: str) -> dict[str, str]:
    """The variables that hold a host compiler's full path which no other hook would reach, as conda sets them."""

    def escapes(path: str) -> bool:
        if not (path.startswith("/") and family_of_name(path) and machine.is_program(path)) or is_shim(machine, path):
            return False
        if family_of_name(machine.real(path)) != "gcc":
            return True
        return not ask(machine, [path, "-print-prog-name=cc1"], {"COMPILER_PATH": backends})[1].startswith(backends)

    def for_nvcc(path: str) -> str:
        # Not by name: nvcc puts its own directory, which in a conda env has the compiler, first on PATH.
        shim = shim_for(machine, path) if escapes(path) else path
        return shim if shlex.quote(shim) == shim and "," not in shim else path

    hooks = with_other_host_compilers(machine, for_nvcc)
    for name in ("CC", "CXX", "CUDAHOSTCXX"):
        path, space, flags = machine.getenv(name).partition(" ")
        if escapes(path):
            # By name if possible: builds copy these variables into what they install.
            base = os.path.basename(path)
            hooks[name] = (base if which(machine, base) == path else shim_for(machine, path)) + space + flags
    return hooks


def _caches(machine: Machine, launcher: str) -> dict[str, str]:
    users_check = machine.getenv("CCACHE_COMPILERCHECK")
    # ccache splits the setting at blanks and semicolons, with no quoting. The launcher is also on PATH.
    word = launcher if len(launcher.replace(";", " ").split()) == 1 else LAUNCHER
    is_command = users_check not in _BUILT_IN_CHECKS and not users_check.startswith("string:")
    return {
        "CCACHE_COMPILERCHECK": f"{word} --identify %compiler%" + (f"; {users_check}" if is_command else ""),
        SAVED_CHECK: users_check,
        # An sccache in front of us then runs the preprocessor, through us, before it looks for a hit.
        "SCCACHE_DIRECT": "false",
    }


def _own_settings(machine: Machine, with_cuda: bool) -> dict[str, str]:
    """Builds change directory, so relative paths are fixed here."""
    hooks = {}
    for name in ("CUDASHIM_CONFIG", "CUDASHIM_LOG", "CUDASHIM_CACHE_DIR", "CUDASHIM_TOOLKIT"):
        value = machine.getenv(name)
        if value and value[0] not in "/~" and (name != "CUDASHIM_CONFIG" or machine.is_file(value)):
            hooks[name] = machine.absolute(value)
    if with_cuda and ambient_toolkit(machine) is None:
        raise UsageError("--with-cuda: no CUDA toolkit found; put nvcc on PATH or set CUDASHIM_TOOLKIT")
    return {**hooks, "CUDASHIM_WITH_CUDA": "1"} if with_cuda else hooks
