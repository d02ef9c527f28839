"""CUDA's headers and the standard ones, on each toolkit."""

import re
from pathlib import Path

import pytest

from support import CUDASHIM, REPOSITORY, inside, stray

SORT = (Path(__file__).parent / "sort.cu").read_text()
COLLECTIVES = (Path(__file__).parent / "collectives.cu").read_text()


def kernel(headers, body):
    includes = "".join(f"#include <{header}>\n" for header in headers.split())
    return f'{includes}extern "C" __global__ void kernel(float* x) {{\n{body}\n}}\n'


def test_a_block_sort_compiles_with_no_search_path(each_bundler):
    toolkit = each_bundler.toolkit
    assert "no directories in search list" in each_bundler.log(SORT)
    assert "error" in each_bundler.log(SORT, f"-I{toolkit.include}", f"-I{toolkit.cccl}")
    bundle = each_bundler.bundle(SORT, "--arch", "sm_75", "--arch", "sm_90")
    assert ".entry sort_and_sum" in each_bundler.ptx(bundle, "-arch=sm_75")
    assert SORT.split("<utility>\n")[1] in bundle
    assert not re.search(r"^\s*#\s*include", bundle, re.MULTILINE)
    assert len(bundle) < 5_000_000

    printed = each_bundler.box.cudashim("bundle", "--print-options", "--toolkit", toolkit.root).stdout.splitlines()
    assert f"-I{toolkit.cccl}" in printed
    assert each_bundler.ptx(bundle, "-arch=sm_90") == each_bundler.ptx(SORT, "-arch=sm_90", *printed)

    preamble = bundle.split("#line")[0]
    cub = toolkit.cub_version
    assert f"CUB {cub // 100_000}.{cub // 100 % 1000}.{cub % 100}" in preamble
    assert "NVRTC {}.{}".format(*each_bundler.nvrtc.version) in preamble
    assert "sm_75 sm_90" in preamble
    assert re.search(r"/\*.*?\*/", (toolkit.cccl / "cub/block/block_reduce.cuh").read_text(), re.DOTALL)[0] in preamble
    for path in (toolkit.root, each_bundler.box.root, REPOSITORY):
        assert str(path) not in bundle


def test_cub_yields_its_block_warp_and_thread_parts_for_any_architecture(each_bundler):
    bundle = each_bundler.bundle(COLLECTIVES, "--whole")
    oldest = each_bundler.nvrtc.architectures[0]
    assert ".entry collectives" in each_bundler.ptx(bundle, f"-arch=compute_{oldest}", "-std=c++20", "-DNDEBUG")


TYPES = {
    **dict.fromkeys(["UINT64_MAX", "UINT64_C(1)"], "uint64_t"),
    **dict.fromkeys(["INT64_MAX", "INT64_MIN"], "int64_t"),
    **dict.fromkeys(["int64_t{}", "intptr_t{}", "intmax_t{}", "int_least64_t{}", "INT_FAST16_MIN"], "long"),
    **{f"std::int_fast{bits}_t{{}}": "long" for bits in (16, 32, 64)},
    **dict.fromkeys(["uint64_t{}", "uintptr_t{}", "uint_fast16_t{}", "uint_fast32_t{}", "UINT_FAST32_MAX"], "size_t"),
    "uint_fast8_t{}": "unsigned char",
    **dict.fromkeys(["std::pow(1.f, 2)", "std::pow(2, 2.f)", "std::scalbn(1, 2)", "std::frexp(1, &n)"], "double"),
    **dict.fromkeys(["std::pow(1.f, 2.f)", "std::ldexp(1.f, 2L)"], "float"),
    **dict.fromkeys(["LONG_MAX", "std::lrint(1)"], "long"),
    **{f"{name.upper()}_MAX": f"std::{name}_t" for name in ("size", "ptrdiff", "intptr", "uintptr", "intmax")},
    "ULLONG_MAX": "unsigned long long",
    **dict.fromkeys(["std::signbit(1)", "std::isinf(1.f)", "std::isfinite(1.)"], "bool"),
}


def test_standard_headers_work(each_bundler):
    source = kernel(
        "algorithm array cassert assert.h cfloat float.h climits limits.h cmath math.h cstddef stddef.h cstdint "
        "stdint.h cstdio stdio.h cstdlib stdlib.h cstring string.h functional initializer_list iterator limits "
        "stdbool.h tuple type_traits utility",
        """
        static_assert(FLT_MAX == std::numeric_limits<float>::max() && FLT_MIN == std::numeric_limits<float>::min());
        static_assert(DBL_MAX == std::numeric_limits<double>::max() && DBL_MIN == std::numeric_limits<double>::min());
        static_assert(FLT_EPSILON == 0x1p-23f && DBL_EPSILON == 0x1p-52 && INFINITY > FLT_MAX);
        static_assert(std::is_same_v<std::uint32_t, uint32_t> && INT_MAX == INT32_MAX && sizeof(std::size_t) == 8);
        static_assert(std::is_same_v<decltype(std::sqrt(1.f)), float>);
        static_assert(std::is_same_v<decltype(std::sqrt(1)), double>);
        std::array<float, 2> pair{x[0], x[1]};
        std::swap(pair[0], pair[1]);
        assert(!std::isnan(x[0]));
        x[0] = std::min(std::floor(pair[0]), NAN) + std::fmax(std::get<0>(std::make_tuple(x[2])), M_PI);
        static_assert(RAND_MAX == INT_MAX && INTPTR_MIN == LONG_MIN && INT_LEAST8_MAX == 127);
        int n;
        x[1] = std::pow(x[0], 2) + std::ldexp(1, 2) + std::lround(2) + std::isnan(1);
        { using namespace std; x[2] = pow(x[0], 2) + pow(x[0], 2.f) + pow(2., 2.) + pow(2, 2) + isnan(x[0]); }
        """
        + "".join(f"static_assert(std::is_same_v<decltype({value}), {kind}>);\n" for value, kind in TYPES.items()),
    )
    # nvcc's std::array, std::swap and the like are the host's.
    nvcc = [each_bundler.toolkit.nvcc, "-std=c++20", "--expt-relaxed-constexpr", "-ptx"]
    each_bundler.box.run(*nvcc, each_bundler.box.write("oracle.cu", source))
    assert 'could not open source file "algorithm"' in each_bundler.log(source)
    assert ".entry kernel" in each_bundler.ptx(each_bundler.bundle(source, "--whole"))


@pytest.mark.parametrize("headers", ["cuda_pipeline.h cstdint", "cuda/barrier cuda_awbarrier.h cstdint"])
def test_a_structure_has_the_layout_that_nvcc_gives_it(each_bundler, headers):
    source = "".join(f"#include <{header}>\n" for header in headers.split())
    source += """
        struct Shared { int_fast16_t a; uint_fast32_t b; };
        __device__ constexpr int kind(long) { return 100; }
        __device__ constexpr int kind(long long) { return 200; }
        __device__ int value = sizeof(Shared) + kind(int64_t{});
    """
    box, toolkit = each_bundler.box, each_bundler.toolkit
    box.run(toolkit.nvcc, "-arch=sm_80", "-ptx", box.write("oracle.cu", source))
    assert "value = 116;" in (box.work / "oracle.ptx").read_text()
    assert each_bundler.value(each_bundler.bundle(source, "--whole", "--arch", "sm_80"), "-arch=sm_80") == 116
    printed = box.cudashim("bundle", "--print-options", "--toolkit", toolkit.root).stdout.splitlines()
    assert each_bundler.value(source, "-arch=sm_80", *printed) == 116


def test_a_source_or_its_host_may_keep_the_long_long_of_nvrtc(each_bundler):
    typedef = "typedef unsigned long long uint64_t;\n"
    source = kernel("cstdint", "static_assert(UINT64_MAX == ~0ULL); atomicAdd((uint64_t*)x, 1);")
    assert ".entry kernel" in each_bundler.ptx(each_bundler.bundle(typedef + source, "--whole"))
    macro = "-DCUDASHIM_LONG_LONG_INT64"
    assert ".entry kernel" in each_bundler.ptx(typedef + each_bundler.bundle(source, "--whole", macro), macro)


def test_assert_heeds_ndebug_at_each_include(each_bundler):
    source = "#define NDEBUG\n" + kernel("cassert", "assert(undeclared);")
    source += "#undef NDEBUG\n#include <assert.h>\n__global__ void checked(int x) { assert(x); }\n"
    each_bundler.box.run(each_bundler.toolkit.nvcc, "-ptx", each_bundler.box.write("oracle.cu", source))
    assert "__assertfail" in (each_bundler.box.work / "oracle.ptx").read_text()
    assert "__assertfail" in each_bundler.ptx(each_bundler.bundle(source, "--whole", "--arch", "sm_80"), "-DNDEBUG=")


LIBRARIES = {
    "cuda_fp16.h cuda_bf16.h": "x[0] = __half2float(__float2half(x[1])) + __bfloat162float(__float2bfloat16(x[2]));",
    "cooperative_groups.h": "cooperative_groups::this_thread_block().sync();",
    "cuda/atomic": "cuda::atomic_ref<float, cuda::thread_scope_device>(x[0]).fetch_add(1);",
    "cmath complex": "x[0] = std::abs(std::pow(std::complex<float>(x[0], x[1]), 2.f)) + std::pow(x[0], 2.f);",
    "thrust/complex.h": "x[0] = thrust::abs(thrust::exp(thrust::complex<float>(x[0], x[1])));",
    "curand_kernel.h": "curandStatePhilox4_32_10_t state; curand_init(1, 2, 3, &state); x[0] = curand_uniform(&state);",
}


def test_other_device_libraries_work(each_bundler):
    available = {
        headers: body
        for headers, body in LIBRARIES.items()
        if "curand" not in headers or (each_bundler.toolkit.include / headers).exists()
    }
    bundle = each_bundler.bundle(kernel(" ".join(available), "\n".join(available.values())), "--whole")
    assert ".entry kernel" in each_bundler.ptx(bundle, "-arch=compute_75")


@pytest.mark.parametrize("each_bundler", ["12.1"], indirect=True)
def test_a_header_may_rule_out_architectures_unless_they_are_asked_for(each_bundler):
    source = kernel("cuda/atomic", LIBRARIES["cuda/atomic"])
    message = each_bundler.refusal(source, "--arch", "sm_50,sm_80")
    assert "#error" in message and "included from kernel.cu(1)" in message and "sm_50" in message
    assert "// Architectures: compute_60 " in each_bundler.bundle(source)


@pytest.mark.parametrize("header", ["vector", "thrust/device_vector.h", "cub/device/device_reduce.cuh", "cuda.h"])
def test_a_host_header_is_refused_with_its_chain_even_in_a_fragment(bundler, header):
    bundler.box.write("mine.h", f"\n#include <{header}>\n")
    message = bundler.refusal('#include "mine.h"\n__device__ real x;\n')
    assert "mine.h(2)" in message
    assert message.endswith("included from kernel.cu(1)\n")


def test_an_environments_old_cub_does_not_shadow_the_toolkits(bundler):
    source = "#include <cub/version.cuh>\n#include <other.h>\n__device__ int value = CUB_VERSION + OTHER;\n"
    environment = bundler.box.conda_env(stray("QUIET"))
    (environment / "other.h").write_text("#define OTHER 0\n")
    assert bundler.value(source, f"-I{environment}", f"-I{bundler.toolkit.cccl}") == 101501
    assert bundler.value(bundler.bundle(source, "-I", environment)) == bundler.toolkit.cub_version


@pytest.mark.parametrize(
    ("policy", "folder", "wins"),
    [
        ("", "wheel", False),
        ('disable = ["toolkit-before-env"]', "env", True),
        ('use = ["toolkit-first"]', "newer", False),
        ('[groups]\nsite = ["../env/include"]\n[[order]]\nfirst = "site"\nthen = "toolkit"', "env", True),
    ],
)
def test_a_bundle_gets_the_cub_that_the_policy_gives_nvcc(bundler, policy, folder, wins):
    box = bundler.box
    include = {"wheel": stray("QUIET"), "env": box.conda_env(stray("QUIET")), "newer": stray("NEW")}[folder]
    box.write("cudashim.toml", policy)
    winner = box.winner("cub/version.cuh", CUDASHIM, bundler.toolkit.nvcc, "-I", include)
    assert inside(winner, bundler.toolkit.cccl) != wins
    expected = int(re.search(r"define CUB_VERSION (\d+)", winner.read_text())[1])
    source = "#include <cub/version.cuh>\n__device__ int value = CUB_VERSION;\n"
    assert bundler.value(bundler.bundle(source, "-I", include, "--depfile", "out.d")) == expected
    assert "cudashim.toml" in (box.work / "out.d").read_text()
    printed = box.cudashim("bundle", "--print-options", "--toolkit", bundler.toolkit.root, "-I", include).stdout
    assert bundler.value(source, *printed.splitlines()) == expected


def test_an_environments_other_headers_move_only_if_the_policy_says_so(bundler):
    environment = bundler.box.conda_env(stray("QUIET"))
    (environment / "both.h").write_text("__device__ int value = 1;\n")
    bundler.box.write("mine/both.h", "__device__ int value = 2;\n")
    arguments = ["#include <both.h>\n", "-I", environment, "-Imine"]
    assert bundler.value(bundler.bundle(*arguments)) == 1
    bundler.box.write("cudashim.toml", 'use = ["environment-last"]')
    assert bundler.value(bundler.bundle(*arguments)) == 2


def test_a_vendored_cccl_is_used(bundler):
    source = kernel("cub/cub.cuh", "static_assert(CUB_VERSION == 300200);")
    assert "CUB 3.2.0" in bundler.bundle(source, "-I", stray("NEW"), "--arch", "compute_90", "--whole")
