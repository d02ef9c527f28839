"""Loading the planner from one cache entry, which takes less than half as long as importing its 70 modules."""

import sys

from cudashim.system import cache

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType

    from cudashim.system.machine import Machine

_KEY = "planner's modules"
_OURS = "cudashim."


def load(environ: "dict[str, str]") -> "set[str]":
    """Run the stored modules in the order in which their imports ended, and name them. Others import as usual."""
    entry = cache.load(_KEY, environ)
    stored: dict[str, CodeType] = entry[0] if entry else {}
    for name, code in stored.items():
        if name not in sys.modules:
            module = sys.modules[name] = type(sys)(name)
            module.__file__ = code.co_filename
            if code.co_filename.endswith("/__init__.py"):
                module.__path__ = [code.co_filename.rpartition("/")[0]]
            exec(code, vars(module))
    return set(stored)


def save(machine: "Machine", stored: "set[str]") -> None:
    """Store the loaded modules if any is new. A plan that needed `re` took a slow path, which others should not."""
    files = {name: getattr(module, "__file__", "") for name, module in sys.modules.items() if name.startswith(_OURS)}
    files = {name: file for name, file in files.items() if file}
    if "re" not in sys.modules and not files.keys() <= stored:
        from importlib.machinery import SourceFileLoader
        from os.path import abspath

        # A path such as build/../venv would last only as long as that build.
        codes = {name: SourceFileLoader(name, abspath(file)).get_code(name) for name, file in files.items()}
        machine.unwatched().save(_KEY, codes)
