"""A build that stopped although no compiler failed."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

import tomli

from cudashim.compilers.names import is_nvcc
from cudashim.cuda.finder import installation_at
from cudashim.cuda.versions import dotted
from cudashim.cuda.wheels import sites_of
from cudashim.diagnosis.checks.installing import into_toolkit, part_with_library
from cudashim.diagnosis.failure.project import build_text, roots_of, sources_in
from cudashim.diagnosis.finding import Finding
from cudashim.diagnosis.installers import pip_install
from cudashim.diagnosis.pasting import in_words
from cudashim.diagnosis.shell import finding_nvcc, pytorch, settings
from cudashim.diagnosis.shell.survey import CMAKE, MAKE, Shell
from cudashim.plan.libraries.files import library_in

if TYPE_CHECKING:
    from collections.abc import Iterator

    from cudashim.diagnosis.failure.build import Build
    from cudashim.launch.log import Record

_MAX_SCRIPT_BYTES = 1 << 20
_IMPORTS_TORCH = re.compile(r"^\s*(import|from) torch\b", re.M)
_TORCH_WITH_CUDA = re.compile(r"CUDAExtension|CUDA_HOME|cpp_extension[\s\S]*(\.cu\b|cuda_sources)")
_FINDS_TOOLKIT = re.compile(r"(?i)(find_package|enable_language|project) *\([^)]*\bCUDA")
_NAMES_ARCHITECTURES = re.compile(r"-gencode|-arch\b|TORCH_CUDA_ARCH_LIST['\"]\] *=")


def examine(build: Build, calls: list[Record]) -> tuple[list[Finding], bool]:
    """Return what in the shell stops this kind of build, and whether the project is known to be of that kind."""
    machine, roots = build.machine, roots_of(build)
    scripts = [word for word in build.argv if word.endswith((".py", ".sh")) or word == "./configure"]
    texts = [*(build_text(machine, root) for root in roots), *(machine.text(one, _MAX_SCRIPT_BYTES) for one in scripts)]
    text = "\n".join(texts)
    has_kernels = (
        path.endswith(".cu") for root in roots if build_text(machine, root).strip() for path in sources_in(root)
    )
    is_cuda = bool(re.search(r"(?i)\bnvcc\b|cuda", text) or re.search(r"\bnvcc\b", " ".join(build.argv))) or any(
        has_kernels
    )
    if roots and not is_cuda:
        return [], True

    shell = Shell(machine, build.argv)
    findings = list(_isolation(build, shell, roots))
    by_torch = bool(_TORCH_WITH_CUDA.search(text)) if roots else bool(shell.torch and shell.torch.cuda)
    if by_torch:
        findings += _for_pytorch(shell, text)
    elif not any(is_nvcc(call["compiler"]) for call in calls):
        findings += _for_others(shell, text)
    if not by_torch and not findings and _FINDS_TOOLKIT.search(text):
        findings += finding_nvcc.cmake_takes_another(shell)
        findings += finding_nvcc.cmake_cannot_use(shell) if re.search(r"CUDAToolkit|find_package\(CUDA\b", text) else []
        findings += [] if findings else _for_cmake_targets(shell, text)
    return findings, bool(roots)


def _for_pytorch(shell: Shell, text: str) -> Iterator[Finding]:
    if shell.torch and not shell.torch.cuda:
        summary = f"PyTorch {shell.torch.version} was built without CUDA, so it builds no CUDA extension."
        yield Finding("pytorch-without-cuda", summary, "Install one that was built with it.", [])
    yield from pytorch.check(shell)
    if not _NAMES_ARCHITECTURES.search(text):
        yield from pytorch.no_architectures(shell)


def _for_others(shell: Shell, text: str) -> Iterator[Finding]:
    machine = shell.machine
    by_cmake = not text or "cmake" in text.lower()
    missing = list(settings.missing_compilers(machine, has_cuda=True)) if by_cmake else []
    yield from missing
    if re.search(r"CUDA_(HOME|PATH)", text) or not text:
        yield from finding_nvcc.dangling_roots(shell)
    if not (shell.nvcc(MAKE) or (by_cmake and (missing or shell.nvcc(CMAKE)))):
        yield finding_nvcc.no_nvcc(shell)


def _for_cmake_targets(shell: Shell, text: str) -> Iterator[Finding]:
    """CMake has a target such as CUDA::cublas only for a library that is in the toolkit itself."""
    machine, nvcc = shell.machine, shell.nvcc(CMAKE)
    toolkit = installation_at(machine, nvcc).toolkit if is_nvcc(nvcc) else None
    names = [name for name in dict.fromkeys(re.findall(r"CUDA::(\w+)", text)) if part_with_library(name)]
    if toolkit and (absent := [name for name in names if not library_in(machine, toolkit.libraries, name, False)]):
        parts = [*dict.fromkeys(filter(None, map(part_with_library, absent)))]
        targets = in_words([f"CUDA::{name}" for name in absent])
        summary = f"The project names {targets}, which CUDA {dotted(toolkit.version)} in {toolkit.root} lacks."
        remedy = into_toolkit(machine, toolkit.root, toolkit.version, parts)
        advice = f"Install {in_words([part.title for part in parts])} into that toolkit{':' if remedy else '.'}"
        yield Finding("missing-libraries", summary, advice, remedy)


def _isolation(build: Build, shell: Shell, roots: list[str]) -> Iterator[Finding]:
    """A setup.py that imports torch without declaring it has to be run in the environment itself."""
    machine = build.machine
    isolated = build.installs and not any(word.startswith(build.no_isolation) for word in build.argv)
    importing = [root for root in roots if _IMPORTS_TORCH.search(machine.text(f"{root}/setup.py"))]
    if isolated and importing and all(_declares_torch(machine.text(f"{root}/pyproject.toml")) for root in importing):
        return
    arguments = (build.no_isolation,) * isolated
    # Without isolation, nothing else supplies the build's own tools.
    absent = [
        name for name in ("setuptools", "torch") if not any(machine.is_dir(f"{site}/{name}") for site in shell.sites)
    ]
    own = sites_of(machine, shell.interpreter.prefix) if shell.interpreter else []
    remedy = pip_install(machine, own[0], absent) if absent and own else []
    if isolated and (importing or (shell.torch and not roots)):
        summary = (
            f"{'setup.py imports' if importing else 'The setup.py of an extension imports'} torch, which is not in"
            " the isolated environment where the installer builds."
        )
        yield Finding("build-isolation", summary, "Build in your own:", remedy, arguments=arguments)
    elif importing and not shell.torch and build.is_python:
        yield Finding(
            "no-pytorch", f"setup.py imports torch, which {shell.python} does not have.", "Install it:", remedy
        )


def _declares_torch(pyproject: str) -> bool:
    try:
        requirements = tomli.loads(pyproject)["build-system"]["requires"]
        return any(re.match(r"torch(?![\w.-])", requirement) for requirement in requirements)
    except (tomli.TOMLDecodeError, KeyError, TypeError):
        return False
