"""Sources that a host program completes, and telling them from kernels with a fault."""

import itertools
import re

import pytest


def test_a_fragment_keeps_its_placeholders_and_compiles_once_the_host_fills_them(bundler):
    code = """
extern "C" __global__ void total(real* x) {  // THREADS is pasted in
  typedef cub::BlockReduce<real, THREADS> Reduce;
  __shared__ Reduce::TempStorage room;
  x[0] = SQRT(Reduce(room).Sum(x[threadIdx.x])) + FLT_MIN;
}
"""
    result = bundler.run(f"#include <cub/cub.cuh>\n#include <cfloat>\n{code}")
    assert "kernel.cu(4)" in result.stderr and "Undefined here: real" in result.stderr
    bundle = bundler.output.read_text()
    assert bundle.endswith(code)
    assert ".entry total" in bundler.ptx(
        "typedef float real;\n#define SQRT sqrtf\n" + bundle.replace(" THREADS>", " 64>")
    )


def test_the_hosts_macros_may_have_the_names_of_cubs_own_variables(each_bundler):
    source = """#include <cub/cub.cuh>
#include <limits>
__device__ int value = TILE_SIZE + BLOCK_THREADS + sizeof(T) + num_valid + (NULL == nullptr);
extern "C" __global__ void total(float* x) {
  __shared__ cub::BlockReduce<float, TILE_SIZE>::TempStorage room;
  x[0] = cub::BlockReduce<float, TILE_SIZE>(room).Sum(x[threadIdx.x]);
}
"""
    macros = ["-DTILE_SIZE=32", "-DBLOCK_THREADS=64"]
    front = "#define T float\n#define num_valid 2\n"
    printed = each_bundler.box.cudashim("bundle", "--print-options", "--toolkit", each_bundler.toolkit.root).stdout
    assert "/cub/" in each_bundler.log(source, macros[0], *printed.splitlines())
    bundle = each_bundler.bundle(source, "--arch", "compute_80")
    assert each_bundler.value(front + bundle, "-arch=compute_80", *macros) == 103
    # OpenMM writes its macros in front of the source. These are all of CUB's template parameters and constants.
    block = "".join(path.read_text() for path in (each_bundler.toolkit.cccl / "cub/block").rglob("*.cuh"))
    names = set(re.findall(r"\b(?:int|bool|typename) +(?!CUB_)([A-Z]\w*)", block)) - {
        "T",
        "BlockReduce",
        "TempStorage",
    } | {"TILE_SIZE"}
    defines = "".join(f"#define {name} 32\n" for name in names)
    compilation = each_bundler.nvrtc.compile(front + defines + bundle, ["-arch=compute_80"])
    assert len(names) > 100 and "value = 71;" in compilation.ptx, compilation.log[:3000]


def test_macros_that_are_meant_for_a_cuda_header_still_reach_it(bundler):
    source = """#define half cuda_half
#include <cuda_fp16.h>
#undef half
#include <cassert>
struct half { int own; };
__device__ int value = sizeof(cuda_half) + sizeof(half);
__global__ void checked(int x) { assert(x); }
"""
    bundle = bundler.bundle(source, "--whole")
    assert bundler.value(bundle) == 6
    assert "__assertfail" in bundler.ptx(bundle) and "__assertfail" not in bundler.ptx(bundle, "-DNDEBUG")


def test_run_time_macros_choose_among_includes_that_share_headers(bundler):
    bundler.box.write("shared.h", "#pragma once\nconstexpr int shared = 100;\n")
    for name in "abcd":
        bundler.box.write(f"{name}.h", f'#pragma once\n#include "shared.h"\nconstexpr int {name} = shared;\n')
    bundler.box.write("more.h", '#ifndef MORE_H\n#define MORE_H\n#if B > 1\n#include "b.h"\n#endif\n#endif\n')
    bundle = bundler.bundle("""
#ifdef A
#include "a.h"
#else
constexpr int a = 0;
#endif
#ifndef NO_C
#include "c.h"
#include "more.h"
#endif
#include "d.h"
#if B > 1 && !defined(NO_C)
__device__ int value = a + b + d;
#else
__device__ int value = a + d;
#endif
""")
    for a, b, no_c in itertools.product([False, True], repeat=3):
        macros = itertools.compress(["-DA", "-DB=2", "-DNO_C"], [a, b, no_c])
        assert bundler.value(bundle, *macros) == 100 * (1 + a + (b and not no_c))


def test_run_time_macros_choose_among_cuda_headers(each_bundler):
    bundle = each_bundler.bundle("""
#ifdef HALF
#include <cuda_fp16.h>
typedef __half real;
#else
typedef float real;
#endif
#ifdef TRAITS
#include <type_traits>
static_assert(std::is_class<real>::value == (sizeof(real) == 2), "");
#endif
#include <cstdint>
__device__ int value = sizeof(real) * sizeof(std::uint8_t);
""")
    for macros in ([], ["-DHALF"], ["-DTRAITS"], ["-DHALF", "-DTRAITS"]):
        assert each_bundler.value(bundle, *macros) == (2 if "-DHALF" in macros else 4)


def test_a_guarded_host_header_stops_only_the_compile_that_takes_it(bundler):
    result = bundler.run("#ifdef DEBUG\n#include <thrust/host_vector.h>\n#endif\n__device__ int value = 7;\n")
    assert "the branch at kernel.cu(1) will not compile" in result.stderr
    bundle = bundler.output.read_text()
    assert len(bundle) < 2000
    assert bundler.value(bundle) == 7
    assert "kernel.cu(2): catastrophic error" in bundler.log(bundle, "-DDEBUG")


def test_d_rules_out_a_host_header_that_is_read_by_default(bundler):
    source = "#ifndef JIT\n#include <vector>\n#endif\n__device__ int value = 7;\n"
    assert "pass it with -D" in bundler.refusal(source)
    assert bundler.value(bundler.bundle(source, "-DJIT"), "-DJIT") == 7


def test_a_computed_include_cannot_silently_name_another_header(each_bundler):
    each_bundler.box.write("a.h", "__device__ int value = 7;\n")
    each_bundler.box.write("1.h", ", {3}\n")
    source = 'extern "C" {\n#include NAME\n}\n__device__ int rows[][1] = {{1}\n#include ROWS\n};\n'
    macros = ['-DNAME="a.h"', "-DROWS=<1.h>"]
    bundle = each_bundler.bundle(source, "--whole", "-I.", *macros)
    assert each_bundler.value(bundle, *macros) == 7
    assert each_bundler.nvrtc.compile(bundle, macros).log == ""
    for line, others in [(2, ["-DNAME=<1.h>", macros[1]]), (5, [macros[0], '-DROWS="a.h"'])]:
        assert re.search(rf"kernel.cu\({line}\).*when this was bundled", each_bundler.log(bundle, *others))


def test_a_computed_include_that_depends_on_the_architecture(bundler):
    bundler.box.write("new.h", "#pragma once\n")
    bundler.box.write("old.h", "#define VALUE 1\n")
    source = (
        '#include "new.h"\n#if __CUDA_ARCH__ >= 800\n#define NAME "new.h"\n#else\n#define NAME "old.h"\n#endif\n'
        "namespace n {\n#include NAME\n}\n#ifndef VALUE\n#define VALUE 7\n#endif\n__device__ int value = VALUE;\n"
    )
    assert "when this was bundled" in bundler.refusal(source, "--arch", "sm_75,sm_80")
    bundle = bundler.bundle(source)
    assert bundler.value(bundle, "-arch=sm_80") == 7
    assert "when this was bundled" in bundler.log(bundle, "-arch=sm_75")


FRAGMENTS = [
    "#ifndef N\n#error the host defines N\n#endif\n",
    "#if AT_LEAST(3)\n#include <cfloat>\n#endif\n",
    "KERNEL void f(GLOBAL float* x) {}\n",
    "DEVICE float f() { return 1; }\n",
    "__global__ void f(float* RESTRICT x) {}\n",
    "__global__ void f(float* x PARAMETERS) {}\n",
    "__global__ void f(float* x) {\n  COMPUTE_FORCE\n  x[0] = 1;\n}\n",
    "__global__ void f(${type}* x) {}\n",
    "__global__ void f(float* x) { x[0] = %(scale)s; }\n",
    "__global__ void f({{ type }}* x) {}\n",
    "__global__ void f(float* x) { x[0] = helpers::scale<2>(x[0]); }\n",
    "if (r2 < cutoff) {\n  energy += 1;\n}\n",
    "float r = sqrtf(r2);\nenergy += r;\n",
    "float r = 1;\nenergy += r;\n",
]


@pytest.mark.parametrize("source", FRAGMENTS)
def test_a_fragment_bundles_with_the_plain_command(bundler, source):
    bundler.log(source)
    assert "bundled as a fragment" in bundler.run(source).stderr
    assert bundler.output.read_text().endswith(source.split("<cfloat>\n")[-1].removeprefix("#endif\n"))


@pytest.mark.parametrize(
    "fault", ["int y = SIZE\n  x[0] = y;", 'x[0] = "text";', 'static_assert(SIZE == 1, "NO");', "x->member = 1;"]
)
def test_a_fault_in_a_whole_kernel_is_reported_at_its_line(bundler, fault):
    source = f"#include <cfloat>\nconstexpr int SIZE = 2;\n__global__ void f(int* x) {{\n  {fault}\n}}\n"
    place = f"kernel.cu({4 + fault.count(chr(10))})"
    assert place in bundler.refusal(source)
    assert place in bundler.log("\n\n" + bundler.bundle(source, "--fragment"))


def test_whole_refuses_an_undefined_name_unless_d_gives_it(bundler):
    source = "__device__ int value = N;\n"
    assert '"N" is undefined' in bundler.refusal(source, "--whole")
    assert bundler.value(bundler.bundle(source, "--whole", "-DN=3"), "-DN=5") == 5


def test_a_host_function_in_the_users_header_is_refused_with_its_chain(bundler):
    bundler.box.write("a.h", "\nint twice(int x) { return 2 * x; }\n")
    message = bundler.refusal('#include "a.h"\n')
    assert "a.h(2)" in message and "included from kernel.cu(1)" in message
    assert "twice" in bundler.bundle('#include "a.h"\n', "--nvrtc-option=-default-device", "--whole")


@pytest.mark.parametrize("macros", [[], ["-DA"], ["-DA", "-DB"]])
def test_lines_stay_right_around_branches_with_includes(bundler, macros):
    source = """#ifdef A
#include <cfloat>
#ifdef B
#include <cmath>
#endif
static_assert(__LINE__ == 6, "");
#else
static_assert(__LINE__ == 8, "");
#endif
static_assert(__LINE__ == 10, "");
#line 100 "generator.py"
#include <cfloat>  // a comment
__device__ int value = __LINE__ + sizeof(__FILE__);
"""
    assert bundler.value(bundler.bundle(source, "--whole"), *macros) == 101 + len("generator.py\0")
