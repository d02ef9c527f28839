"""Where this copy of cudashim keeps its data files and its libraries."""

import os
import sys

PACKAGE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))


def data_file(relative: str) -> str:
    """Locate a file of `config/` or `shims/`, in a wheel's package or at the top of a checkout."""
    packaged = os.path.join(PACKAGE, relative)
    return packaged if os.path.exists(packaged) else os.path.normpath(os.path.join(PACKAGE, "../..", relative))


def reach_libraries() -> None:
    """Make third-party imports work in an interpreter that was started with -IS."""
    import site

    if not sys.flags.no_site or site.USER_SITE:
        return
    site.main()
    # Last, so that a foreign PYTHONPATH can shadow nothing.
    last_resorts = [os.path.dirname(PACKAGE), site.getusersitepackages(), *os.environ.get("PYTHONPATH", "").split(":")]
    sys.path += [path for path in last_resorts if os.path.isabs(path)]
