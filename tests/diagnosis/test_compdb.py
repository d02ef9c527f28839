import json
import os
import random
import shlex

import pytest

from cudashim.diagnosis.database.command_text import CommandText
from support import CUDASHIM, link_tree, program, stray, toolkit


def entry(box, *words, source="a.cpp", form="command"):
    words = [*map(str, words), "-c", source]
    return {"directory": str(box.work), "file": source, form: shlex.join(words) if form == "command" else words}


def rewritten(box, entries, **keywords):
    return json.loads(box.cudashim("compdb", box.write("db.json", json.dumps(entries)), **keywords).stdout)


def clangd(box, entries, source):
    box.write("compile_commands.json", json.dumps(entries))
    return box.run(program("clangd-19"), f"--check={source}", check=False)


@pytest.mark.parametrize(
    ("compiler", "flags", "source", "variables"),
    [
        ("g++", "-isystem {env} -isystem {toolkit} -DLEVEL=2", "a.cpp", {}),
        ("13.0", "-isystem={env} -DLEVEL=2 -Xcompiler -Werror", "a.cu", {}),
        ("12.1", "--options-file flags.rsp", "a.cu", {}),
        ("12.1", "-Xcompiler -I,{env},-D,LEVEL=2", "a.cpp", {}),
        ("12.1", "-I.,{env}", "a.cpp", {"NVCC_APPEND_FLAGS": "-DLEVEL=2"}),
    ],
)
def test_clangd_resolves_the_headers_that_the_compile_does(box, compiler, flags, source, variables):
    cuda = toolkit("13.0" if compiler == "g++" else compiler)
    names = {"env": box.conda_env(stray("QUIET")), "toolkit": cuda.include}
    box.write("flags.rsp", "-isystem={env} -isystem={toolkit} -DLEVEL=2".format(**names))
    check = f'static_assert(CUB_VERSION == {cuda.cub_version} && LEVEL == 2, "");\n'
    box.write(source, f"#include <cub/version.cuh>\n{check}" + "__global__ void k() {}\n" * source.endswith(".cu"))
    given = [entry(box, "g++" if compiler == "g++" else cuda.nvcc, *flags.format(**names).split(), source=source)]
    assert clangd(box, given, source).returncode
    edited = rewritten(box, given, env=variables)
    result = clangd(box, edited, source)
    assert "All checks completed, 0 errors" in result.stderr, result.stderr[-3000:]
    box.run("sh", "-c", edited[0]["command"])
    assert rewritten(box, edited) == edited


@pytest.mark.parametrize(
    "flags", ["-Igen -Iinc", "-I{env},gen,inc", "-Iinc -Xcompiler -Igen", "-isystem gen -isystem inc -isystem {env}"]
)
def test_a_directory_that_is_yet_to_be_generated_keeps_its_place(box, flags):
    words = [toolkit("13.0").nvcc, *flags.format(env=box.conda_env(stray("QUIET"))).split()]
    box.write("inc/config.h")
    edited = rewritten(box, [entry(box, *words, form="arguments")])
    assert rewritten(box, edited) == edited
    generated = box.write("gen/config.h")
    assert box.winner("config.h", *words) == generated
    assert box.winner("config.h", *edited[0]["arguments"][:-2]) == generated


@pytest.mark.parametrize(
    "flags",
    [
        ["-DA=1,B=2,C,D", "-UC,D"],
        ["--define-macro", 'S="x,y",A=1,B=2'],
        ["-Xcompiler", '"-Wp,-Iinc,-DA=1,-MD,a.d,-D,B=2"'],
        ["-forward-unknown-to-host-compiler", "-Wp,-Iinc,-DA=1", "-Wp,-DB=2"],
    ],
)
def test_clangd_gets_each_macro_of_a_list(box, flags):
    box.write("inc/keep")
    box.write(".clangd", "CompileFlags:\n  Remove: [-forward-unknown*]\n")
    box.write("a.cpp", "#if A != 1 || B != 2 || defined C || defined D\n#error\n#endif\nint sum = A + B;\n")
    given = [entry(box, toolkit("13.0").nvcc, *flags)]
    box.run("sh", "-c", given[0]["command"])
    edited = rewritten(box, given)
    assert "All checks completed, 0 errors" in clangd(box, edited, "a.cpp").stderr
    box.run("sh", "-c", edited[0]["command"])
    assert rewritten(box, edited) == edited


def test_entries_do_not_share_their_lists_of_macros(box):
    given = [entry(box, toolkit("13.0").nvcc, flag) for flag in ("-DA", "-DB,C", "-DD,E", "-DF")]
    macros = [[word for word in one["command"].split() if word[:2] == "-D"] for one in rewritten(box, given)]
    assert macros == [["-DA"], ["-DB", "-DC"], ["-DD", "-DE"], ["-DF"]]


def test_forms_unknown_keys_and_untouched_entries_are_kept(box):
    flags = ["-isystem", box.conda_env(stray("OLD")), "-isystem", toolkit("13.0").include, '-DNAME="a b"']
    given = [
        {**entry(box, "g++", *flags), "output": "a.o", "é": {"n": [1, None]}},
        entry(box, "ccache", "g++", *flags, form="arguments"),
        {"directory": ".", "file": "b.c", "command": 'gcc   -DX=\\"y\\"  -c "b.c"'},
        entry(box, "true"),
    ]
    as_text, as_list, *untouched = rewritten(box, given)
    command = json.loads(box.cudashim("explain", "--json", "--", *given[1]["arguments"]).stdout)["command"]
    assert as_list == {**given[1], "arguments": command} != given[1]
    assert as_text == {**given[0], "command": shlex.join(command[1:])}
    assert untouched == given[2:]


def test_sharing_plans_changes_no_result(box):
    env, cuda = box.conda_env(stray("OLD")), toolkit("13.0")
    link_tree(stray("NEW") / "cub", box.root / "one/third_party/cub")
    for name, text in [("one/Makefile", ""), ("two/off/cudashim.toml", 'disable = ["toolkit-before-env"]')]:
        box.write(f"../{name}", text)
    flags = ["-isystem", env, "-isystem", cuda.include, "-isystem", cuda.cccl, "-isystem", box.root / "one/third_party"]
    folders = ["one/a", "one/b", "two/a", "two/off", "two/off/deeper", "two/b", "one"]
    given = [
        entry(
            box, "g++", "-DA", f"-D{'AB'[number % 2]}", *flags, "-o", f"{number}.o", source=f"../{folder}/{number}.cc"
        )
        for number, folder in enumerate(folders)
    ]
    together = rewritten(box, given)
    assert together == [rewritten(box, [one])[0] for one in given]
    assert len({one["command"].partition(" -isystem")[2].partition(" -o")[0] for one in together}) == 3


def test_in_place_through_a_link_with_a_byte_order_mark(box):
    given = [entry(box, toolkit("13.0").nvcc, "-isystem", stray("OLD"), source="caf\udce9.cu")]
    text = json.dumps(given, indent=2, ensure_ascii=False).replace("\n", "\r\n")
    real = box.write("build/real.json", f"\ufeff{text}")
    real.chmod(0o664)
    (box.work / "link.json").symlink_to(real)
    box.cudashim("compdb", "link.json", "-o", "link.json")
    assert json.loads(os.fsdecode(real.read_bytes())) == rewritten(box, given) != given
    assert (real.stat().st_mode & 0o777, os.listdir(real.parent)) == (0o664, ["real.json"])


def test_a_failed_write_leaves_the_old_file(box):
    database = box.write("db.json", json.dumps([entry(box, "true")] * 200))
    before = database.read_bytes()
    result = box.run("bash", "-c", f"ulimit -f 4; exec {CUDASHIM} compdb db.json -o db.json", check=False)
    assert (result.returncode, result.stderr) == (2, "cudashim: db.json: File too large\n")
    assert (database.read_bytes(), os.listdir(box.work)) == (before, ["db.json"])


def test_a_missing_compiler_is_reported_and_its_entries_kept(box):
    given = [entry(box, "/nowhere/nvcc")] * 2
    result = box.cudashim("compdb", box.write("db.json", json.dumps(given)), check=False)
    assert (result.returncode, json.loads(result.stdout)) == (1, given)
    assert "/nowhere/nvcc" in result.stderr


_GOOD = '{"directory": "/", "file": "a.c", "command": "true"}'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", 'line 1, column 1: expected "["'),
        ("[]".encode("utf-16"), "save it as UTF-8"),
        (f"[{_GOOD},\n]", "line 2, column 1: not valid JSON"),
        (f"[{_GOOD}", 'expected "," or "]"'),
        (f"[{_GOOD}]\n[]", "line 2, column 1: not valid JSON: text follows"),
        (f"[{_GOOD},\n 3]", "line 2, column 2: entry 2: expected an object"),
        ('[{"directory": "/", "file": "a.c"}]', 'entry 1: it has neither "command" nor "arguments"'),
        ('[{"directory": 1, "file": "a.c"}]', '"directory" must be a string'),
        ('[{"directory": "/", "file": "a.c", "arguments": ["cc", 1]}]', "must be a list of strings"),
        ('[{"directory": "/", "file": "a.c", "command": "cc \'a"}]', "unmatched '"),
        ('[{"directory": "/", "file": "a.c", "command": " "}]', "its command is empty"),
        ('[{"directory": "/", "file": "a.c", "command": "cc \\u0000"}]', "NUL"),
        pytest.param("[" * 200_000, "nested too deeply", id="deep"),
    ],
)
def test_a_malformed_database_is_named_with_its_place(box, text, message):
    box.write("db.json", text)
    result = box.cudashim("compdb", "db.json", "-o", "out.json", check=False)
    assert (result.returncode, os.listdir(box.work)) == (2, ["db.json"])
    assert result.stderr.startswith("cudashim: db.json: line ")
    assert message in result.stderr


def test_commands_split_as_a_shell_splits_them():
    generator = random.Random(1)
    for _ in range(3000):
        text = "".join(generator.choices("ab '\"\\\t", k=generator.randrange(12)))
        commands = CommandText()
        try:
            words = shlex.split(text)
        except ValueError:
            with pytest.raises(ValueError, match="unmatched"):
                commands.split(text)
        else:
            assert commands.split(text) == words == shlex.split(commands.join(words))
