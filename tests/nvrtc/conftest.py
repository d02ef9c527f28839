import re

import pytest

from cudashim.nvrtc.compiler import Nvrtc
from support import toolkit


class Bundler:
    """`cudashim bundle` and the real NVRTC of one toolkit, in a sandbox."""

    def __init__(self, box, release):
        self.box = box
        self.toolkit = toolkit(release)
        self.output = box.work / "out.cu"
        self.nvrtc = Nvrtc(str(min(self.toolkit.lib.glob("libnvrtc.so.*"))))

    def run(self, source, *options, check=True):
        self.box.write("kernel.cu", source)
        arguments = ["kernel.cu", "-o", self.output, "--toolkit", self.toolkit.root, *options]
        return self.box.cudashim("bundle", *arguments, check=check)

    def bundle(self, source, *options):
        self.run(source, *options)
        return self.output.read_text(errors="surrogateescape")

    def refusal(self, source, *options, status=1):
        result = self.run(source, *options, check=False)
        assert result.returncode == status, result.stderr
        assert "Traceback" not in result.stderr
        assert not self.output.exists()
        return result.stderr

    def ptx(self, source, *options):
        compilation = self.nvrtc.compile(source, options)
        assert compilation.succeeded, compilation.log[-3000:]
        return compilation.ptx

    def log(self, source, *options):
        compilation = self.nvrtc.compile(source, options)
        assert not compilation.succeeded
        return compilation.log

    def value(self, source, *options):
        """What the source's `__device__ int value` is initialised to."""
        return int(re.search(r"\bvalue = (\d+);", self.ptx(source, *options))[1])


@pytest.fixture
def bundler(box):
    return Bundler(box, "13.0")


@pytest.fixture(params=["12.1", "12.9", "13.0"])
def each_bundler(box, request):
    return Bundler(box, request.param)
