"""Running a build that fails, and pasting what `run` then suggests."""

import re

import testbed

_SUMMARY = re.compile(r"^cudashim: (no compile was seen|[\d,]+ compiles? seen).*\n", re.M)
# Whatever goes wrong in a diagnosis is otherwise passed over.
DEBUG = {"CUDASHIM_DEBUG": "1"}


def after_summary(box, *command, status=None, options=(), env=None):
    """What `run` says after its summary. The build has to fail, unless another `status` is given."""
    result = box.cudashim("run", *options, "--", *command, check=False, env={**DEBUG, **(env or {})})
    assert result.returncode if status is None else result.returncode == status, result.stdout + result.stderr
    assert "/cudashim/diagnosis/" not in result.stderr, result.stderr
    return result.stderr[_SUMMARY.search(result.stderr).end() :]


def commands_in(advice):
    return [line[2:] for line in advice.splitlines() if line.startswith("  ")]


def paste(box, advice, then="", env=None):
    """Run the suggested commands, which end with the build. Each has to succeed."""
    commands = commands_in(advice)
    assert commands, advice
    changing = "\n".join(command for command in commands if not command.startswith(("export ", "cudashim ", "ln -sf ")))
    assert str(testbed.HOME) not in changing and "apt-get" not in changing, "it would change more than the sandbox"
    return box.run("bash", "-ec", "\n".join([*commands, then]), env=env)
