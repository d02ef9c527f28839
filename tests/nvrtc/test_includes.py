"""Each way to write an #include, with NVRTC's own -I as the oracle."""

import pytest

VALUE = "__device__ int value = VALUE;\n"
CASES = {
    "beside the includer": (
        '#include "sub dir/a.h"\n',
        {"sub dir/a.h": '#include "b.h"\n', "sub dir/b.h": "#define VALUE 7"},
    ),
    "in comments and literals": (
        '/*\n#include <no.h>\n*/\n// \\\n#include <no.h>\n__device__ char text[] = R"x(\n#include <no.h>\n)x";\n'
        "__device__ int big = 1'000; /* '\n#include <no.h> */\n#define VALUE 7\n",
        {},
    ),
    "first in a false branch": (
        '#if 0\n#include "a.h"\n#include <no.h>\n#endif\n#include "a.h"\n',
        {"a.h": "#pragma once\n#define VALUE 7\n"},
    ),
    "for the host only": ("#ifndef __CUDACC_RTC__\n#include <iostream>\n#endif\n#define VALUE 7\n", {}),
    "spread over lines": ('/* a\n */ # /* b\n */ inc\\\nlude \\\n "a.h" // c\n', {"a.h": "#define VALUE \\\n 7"}),
    "computed": (
        "#define TEXT(x) #x\n#define NAME(x) TEXT(x.h)\n#include NAME(a)\n#include NAME(a)\n",
        {"a.h": "#pragma once\n#define NEXT <b.h>\n#include NEXT\n", "b.h": "constexpr int VALUE = 7;\n"},
    ),
    "computed, in an initializer": (
        '#define DATA "a.inc"\nconstexpr int VALUE =\n#define SEVEN 7\n#include DATA\n;\n',
        {"a.inc": "SEVEN"},
    ),
    "once, by _Pragma": (
        '#include "a.h"\n#include "a.h"\nconstexpr int VALUE = A\n#include "b.h"\n#include "b.h"\n;\n',
        {
            "a.h": '\nconstexpr int Z = 0; _Pragma ( "once" ) constexpr int A = __LINE__ + 3;\n',
            "b.h": '+ (sizeof R"(_Pragma("once"))" == 16) // _Pragma("once")\n',
        },
    ),
    "in a cycle": (
        '#include "a.h"\n#include "b.h"\n',
        {
            "a.h": '#pragma once\n#include "b.h"\n',
            "b.h": '#ifndef B\n#define B\n#include "a.h"\nconstexpr int VALUE = 7;\n#endif\n',
        },
    ),
    "twice on purpose": (
        'constexpr int VALUE = 0\n#define X 3\n#include "x.h"\n#undef X\n#define X 4\n#include "x.h"\n;\n',
        {"x.h": "+ X\n"},
    ),
    "after its guard is undefined": (
        'constexpr int VALUE = 1\n#include "x.h"\n#undef X_H\n#include "x.h"\n;\n',
        {"x.h": "#ifndef X_H\n#define X_H\n+ 3\n#endif\n"},
    ),
    "after __has_include": (
        '#define HAS(x) __has_include(x)\n#if __has_include("a.h") && HAS(<a.h>) && !__has_include(<no.h>)\n'
        '#include "a.h"\n#else\n#define VALUE 1\n#endif\n',
        {"a.h": "#define VALUE 7\n"},
    ),
    "after a wrapped __has_include": (
        '#include "has.h"\n#define HAVE_A HAVE(<a.h>)\n#define NO_B LACKS("b.h")\n'
        '#if HAVE_A && NO_B && !LACKS(<a.h>) && ALIAS("a.h") && EITHER(<b.h>, <a.h>)\n'
        '#include "a.h"\n#else\n#define VALUE 1\n#endif\n',
        {
            "a.h": "#define VALUE 7\n",
            "has.h": "#define LACKS(x) (!HAVE(x))\n#define ALIAS __has_include\n"
            "#define EITHER(x, y) (HAVE(x) || HAVE(y))\n"
            "#ifdef __has_include\n#define HAVE(x) __has_include(x)\n#else\n#define HAVE(x) 0\n#endif\n",
        },
    ),
    "from Windows": ('#include "a.h"\r\n', {"a.h": b"#pragma once\r\n// caf\xe9\r\n#define VALUE \\\r\n 7\r\n"}),
}


@pytest.mark.parametrize("case", CASES)
def test_the_bundle_means_what_the_source_means(bundler, case):
    source, headers = CASES[case]
    for name, text in headers.items():
        bundler.box.write(name, text)
    assert bundler.value(source + VALUE, f"-I{bundler.box.work}") == 7
    result = bundler.run(source + VALUE, "-I.", "--whole")
    assert result.stderr == ""
    assert bundler.value(bundler.output.read_text(errors="surrogateescape")) == 7


@pytest.mark.parametrize(
    "probe", ["(x) __has_include(<x.h>)\n#if HAS(a)", "(x) __has_include(x)\n#define NAME <a.h>\n#if HAS(NAME)"]
)
def test_a_probe_of_a_computed_name_is_not_answered_wrongly(bundler, probe):
    bundler.box.write("a.h")
    source = f"#define HAS{probe}\n#define VALUE 7\n#else\n#define VALUE 1\n#endif\n{VALUE}"
    assert bundler.value(source, f"-I{bundler.box.work}") == 7
    assert "#if HAS(" in bundler.refusal(source, "-I.", "--arch", "sm_90")


def test_a_byte_order_mark_and_crlf_change_nothing(bundler):
    source = f"#include <climits>\n#define VALUE CHAR_BIT\n{VALUE}"
    assert bundler.bundle("\ufeff" + source.replace("\n", "\r\n")) == bundler.bundle(source)


def test_include_next_goes_on_along_the_path(bundler):
    bundler.box.write("first/a.h", "#include_next <a.h>\n")
    bundler.box.write("second/a.h", "#define VALUE 7\n")
    assert bundler.value(bundler.bundle(f"#include <a.h>\n{VALUE}", "-Ifirst", "-Isecond")) == 7


def test_each_architecture_gets_its_own_header(bundler):
    for number in (1, 2, 3):
        bundler.box.write(f"{number}.h", f"#define VALUE {number}\n")
    branches = '#if __CUDA_ARCH__ == 860\n#include "1.h"\n#elif __CUDA_ARCH__ >= 900\n#include "2.h"\n'
    bundle = bundler.bundle(f'{branches}#else\n#include "3.h"\n#endif\n{VALUE}')
    assert [bundler.value(bundle, f"-arch=sm_{number}") for number in (86, 90, 80)] == [1, 2, 3]


def test_bundles_can_be_concatenated(bundler):
    bundler.box.write("a.h", "#pragma once\nconstexpr int VALUE = 7;\n")
    assert bundler.value(bundler.bundle('#include "a.h"\n') + bundler.bundle(f'#include "a.h"\n{VALUE}')) == 7


def test_a_missing_header_is_refused_with_its_chain(bundler):
    bundler.box.write("a.h", '\n\n#include "b.h"\n')
    bundler.box.write("b.h", "\n#if __CUDA_ARCH__ >= 900\n#include <no.h>\n#endif\n")
    lines = bundler.refusal('#include "a.h"\n').splitlines()
    assert lines[0].startswith("cudashim: b.h(3): <no.h> is missing")
    assert lines[1:3] == ["  included from a.h(3)", "  included from kernel.cu(1)"]


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ('#include "kernel.cu"\n', "kernel.cu(1)"),
        ('#include "0.h"\n', "more than 32767 includes"),
        ("#include NAME\n", "define it with -D"),
        ("#define NAME <a.h>\n#if __has_include(NAME)\n#endif\n", "cannot answer __has_include(NAME)"),
        ("#if 1\n", "kernel.cu(1): this #if has no #endif"),
        ("\n#endif\n", "kernel.cu(2): #endif without #if"),
        ("#if 1\n" * 201, "nested more than 200 deep"),
    ],
    ids=["endless cycle", "doubling", "undefined name", "computed probe", "unclosed", "unopened", "deep"],
)
def test_what_cannot_be_expanded_is_refused(bundler, source, cause):
    for number in range(40):
        bundler.box.write(f"{number}.h", f'#include "{number + 1}.h"\n' * 2)
    bundler.box.write("40.h")
    assert cause in bundler.refusal(source, "--arch", "sm_90")


@pytest.mark.parametrize("use", ["ONCE", "PRAGMA(once)"])
def test_a_once_that_a_macro_yields_is_not_silently_lost(bundler, use):
    bundler.box.write("one.h", f"{use}\n+ 1\n")
    source = '#define ONCE _Pragma("once")\n#define PRAGMA(x) _Pragma(#x)\n__device__ int value = 0\n'
    source += '#include "one.h"\n#include "one.h"\n;\n'
    assert bundler.value(source, f"-I{bundler.box.work}") == 1
    assert f"one.h: a bundle cannot follow {use}" in bundler.refusal(source)
