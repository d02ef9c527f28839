"""After a build that succeeds, `run` warns of what Python cannot load. Python's own import is the oracle."""

import json
import sys

import pytest

from pasting import after_summary, paste
from support import part, toolkit

IMPORT = [sys.executable, "-c", "import ctypes; ctypes.CDLL('./e.so')"]
BUILD = ["sh", "-c", "${CXX:-g++} $CXXFLAGS -shared -fPIC e.cpp $LIBRARIES -o e.so"]


def test_too_new_a_libstdcxx(box):
    box.prepend_path(toolkit("13.0").nvcc.parent)
    box.write("e.cpp", '#include <string>\nextern "C" void PyInit_e() noexcept { try { throw 1; } catch (char) {} }\n')
    box.write("site/numpy/__init__.py")
    box.environ.update(CXX=part("conda-gcc-16") / "bin/g++", PYTHONPATH=box.work / "site")
    importing = [sys.executable, "-c", "import ctypes; ctypes.CDLL('libstdc++.so.6'); ctypes.CDLL('./e.so')"]
    warning = after_summary(box, *BUILD, status=0)
    assert "CXXABI_1.3.15' not found" in box.run(*importing, check=False).stderr
    assert "e.so needs CXXABI_1.3.15" in warning
    report = json.loads(box.cudashim("doctor", "--json", check=False).stdout)
    assert "libstdcxx-too-new" in [finding["kind"] for finding in report["findings"]]
    paste(box, warning)
    box.run(*importing)


def test_the_other_string_abi_than_pytorchs(box):
    folder = part("torch-2.14.1") / "torch/lib"
    declaration = "namespace c10 { struct Device { Device(const std::string &); int room[4]; }; }"
    box.write("e.cpp", f'#include <string>\n{declaration}\nextern "C" void PyInit_e() {{ c10::Device("cpu"); }}\n')
    box.environ.update(LIBRARIES=f"-L{folder} -lc10 -Wl,-rpath,{folder}", CXXFLAGS="-w -D_GLIBCXX_USE_CXX11_ABI=0")
    warning = after_summary(box, *BUILD, status=0)
    assert "undefined symbol: _ZN3c106Device" in box.run(*IMPORT, check=False).stderr
    assert "libc10.so was built with _GLIBCXX_USE_CXX11_ABI=1" in warning
    assert "will not be able" not in paste(box, warning).stderr
    box.run(*IMPORT)


def test_a_runtime_that_the_loader_does_not_find(box):
    box.write("e.cpp", 'extern "C" int cudaFree(void *);\nextern "C" void PyInit_e() { cudaFree(0); }\n')
    box.environ["LIBRARIES"] = f"-L{toolkit('12.1').lib} -lcudart"
    warning = after_summary(box, *BUILD, status=0)
    if box.run(*IMPORT, check=False).returncode == 0:
        pytest.skip("this machine's loader finds CUDA 12")
    assert "e.so needs libcudart.so.12" in warning
    paste(box, warning, then=f'{sys.executable} -c "{IMPORT[2]}"')


def test_a_library_that_loads_or_is_not_for_python_gets_no_warning(box):
    box.write("e.cpp", '#include <string>\nextern "C" void PyInit_e() noexcept { std::string("a").append("b"); }\n')
    assert after_summary(box, *BUILD, status=0) == ""
    box.write("e.cpp", 'extern "C" int cudaFree(void *);\nvoid f() { cudaFree(0); }\n')
    assert after_summary(box, *BUILD, status=0, env={"LIBRARIES": f"-L{toolkit('12.1').lib} -lcudart"}) == ""
