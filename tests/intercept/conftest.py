import pytest

from support import stray, toolkit


@pytest.fixture
def cuda(box):
    """Toolkit 13 on PATH, and in POLLUTED the `include` of an environment with CUDA 11's CUB."""
    chosen = toolkit("13.0")
    include = box.conda_env(stray("QUIET"))
    (include / "some_library.h").touch()
    box.prepend_path(chosen.root / "bin")
    box.environ.update(POLLUTED=include, CMAKE_PREFIX_PATH=include.parent)
    if not (chosen.root / "targets").exists():  # nvcc looks for the wheels' libraries in lib64.
        box.environ["LIBRARY_PATH"] = chosen.lib
    return chosen
