import pytest

from support import Sandbox, program


@pytest.fixture
def box(tmp_path):
    return Sandbox(tmp_path)


@pytest.fixture(autouse=True)
def _needed_programs(request):
    for marker in request.node.iter_markers("needs"):
        for name in marker.args:
            program(name)
