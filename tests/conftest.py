import compileall
import signal

import pytest

import cudashim
from support import Sandbox, program

# A background job starts with these ignored, and would pass that on to the processes that we send them to.
for number in (signal.SIGINT, signal.SIGHUP):
    if signal.getsignal(number) == signal.SIG_IGN:
        signal.signal(number, lambda *_: None)

# Under the file size limit of some tests, Python would write half a .pyc and then trust it.
compileall.compile_dir(cudashim.__path__[0], quiet=2)


@pytest.fixture
def box(tmp_path):
    return Sandbox(tmp_path)


@pytest.fixture(autouse=True)
def _needed_programs(request):
    for marker in request.node.iter_markers("needs"):
        for name in marker.args:
            program(name)
