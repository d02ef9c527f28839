"""The proof of `doctor`'s verdict: a small kernel, compiled and linked as it would be under `run`."""

from __future__ import annotations

import contextlib
import tempfile
from typing import TYPE_CHECKING, Any

from cudashim.compilers.targets import known_architectures
from cudashim.cuda.finder import installations
from cudashim.cuda.gpus import gpus
from cudashim.diagnosis.attempt import attempt
from cudashim.diagnosis.doctor.shadows import HOOK_THE_SHELL
from cudashim.diagnosis.doctor.trials import building_words, planned_trial
from cudashim.diagnosis.failure.failed_call import explained
from cudashim.diagnosis.failure.reading import Reading
from cudashim.diagnosis.finding import CUDASHIM, Finding
from cudashim.diagnosis.pasting import quoted
from cudashim.launch.plans import apply
from cudashim.launch.prepare import ready
from cudashim.policy.model import REPAIRS

if TYPE_CHECKING:
    from collections.abc import Iterator

    from cudashim.cuda.finder import Installation
    from cudashim.diagnosis.attempt import Attempt
    from cudashim.diagnosis.checks.compile import Compile
    from cudashim.system.machine import Machine

_KERNEL = "__global__ void fill(int *out) { *out = 1; }\nint main() { fill<<<1, 1>>>(0); return cudaGetLastError(); }\n"
_SECONDS = 60


class Proof:
    def __init__(self, compile: Compile, running: Attempt, architecture: str) -> None:
        self._compile = compile
        self._architecture = architecture
        self._running = running
        self.as_json: dict[str, Any] = {}

    def findings(self, is_explained: bool) -> Iterator[Finding]:
        """Wait for the compiler. `is_explained` says that some other finding already accounts for a failure."""
        draft = self._compile.draft
        outcome = self._running.outcome(_SECONDS, _SECONDS, to_the_end=True)
        repairs = {fix["rule"]: fix["detail"] for fix in draft.fixes if fix["rule"] in REPAIRS}
        self.as_json = {
            "nvcc": draft.call.compiler,
            "architecture": self._architecture or None,
            "passed": outcome.status == 0,
            "repairs": list(repairs),
            "messages": outcome.messages,
        }
        if outcome.status == 0 and repairs:
            details = "; ".join(f"{rule}: {detail}" for rule, detail in repairs.items())
            summary = f"A kernel builds here only with cudashim's repairs ({details})."
            advice = "Put `cudashim run --` in front of the build, or hook this shell:"
            yield Finding("needs-repair", summary, advice, [HOOK_THE_SHELL], CUDASHIM)
        elif outcome.status != 0 and not is_explained:
            said = outcome.first_error or " ".join(outcome.messages.split()[-40:]) or "it did not finish"
            yield from explained(self._compile, Reading(self._compile), outcome) or [self._unexplained(said)]

    def _unexplained(self, said: str) -> Finding:
        machine, draft = self._compile
        summary = f"{draft.compiler} cannot build a small kernel: {said}"
        others = [entry for entry in installations(machine)[1:] if entry.nvcc and entry.toolkit]
        if not others:
            return Finding("trial-failed", summary, "Install that toolkit again.", [])
        remedy = [f'eval "$(cudashim env --toolkit {quoted(others[0].root)})"']
        return Finding("trial-failed", summary, "Install that toolkit again, or use another:", remedy)


@contextlib.contextmanager
def proof(machine: Machine, entry: Installation) -> Iterator[Proof]:
    """Start the compile, which runs beside the other checks."""
    words = building_words(machine, entry)
    present = gpus(machine)
    fitting = [gpu for gpu in present if gpu in known_architectures(machine, entry.nvcc)]
    flags = " ".join([*words, machine.getenv("NVCC_PREPEND_FLAGS"), machine.getenv("NVCC_APPEND_FLAGS")])
    architecture = f"sm_{fitting[0]}" if fitting and "arch" not in flags else ""
    with tempfile.TemporaryDirectory(prefix="cudashim-") as folder:
        with open(source := f"{folder}/trial.cu", "w") as file:
            file.write(_KERNEL)
        words += [f"-arch={architecture}"] * bool(architecture)
        words += ["--keep-dir", folder] * ("-keep" in flags or "-save-temps" in flags)
        # A program without relocatable code needs no device link, which takes a fifth of the time.
        words += ["-nodlink"] * ("rdc" not in flags and "relocatable" not in flags)
        words += [source, "-o", f"{folder}/trial"]
        compile = planned_trial(machine, words)
        with attempt(*apply(ready(compile.draft), words, compile.machine.environ), machine.cwd) as running:
            yield Proof(compile, running, architecture)
