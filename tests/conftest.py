import signal

import pytest

from support import Sandbox, program

# A background job starts with these ignored, and would pass that on to the processes that we send them to.
for number in (signal.SIGINT, signal.SIGHUP):
    if signal.getsignal(number) == signal.SIG_IGN:
        signal.signal(number, lambda *_: None)


@pytest.fixture
def box(tmp_path):
    return Sandbox(tmp_path)


@pytest.fixture(autouse=True)
def _needed_programs(request):
    for marker in request.node.iter_markers("needs"):
        for name in marker.args:
            program(name)
