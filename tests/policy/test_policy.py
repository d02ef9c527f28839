import os

import pytest
import tomli

from cudashim.policy.globs import matches_any

pytestmark = pytest.mark.quick

SITE = '[groups]\nsite = ["~/site/*"]\n\n[[order]]\nfirst = "site"\nthen = "env"\n'


def effective(box, *arguments, **options):
    return tomli.loads(box.cudashim("config", *arguments, **options).stdout)


def rule_names(box, *arguments, **options):
    return {rule["name"] for rule in effective(box, *arguments, **options)["order"]}


def order(name):
    return f'[[order]]\nname = "{name}"\nfirst = "project"\nthen = "env"\n'


def test_later_layers_add_replace_and_switch_off(box):
    user = box.write("../home/.config/cudashim/cudashim.toml", order("user") + order("dropped")).resolve()
    box.write("../cudashim.toml", order("too-far"))
    box.write("cudashim.toml", 'disable = ["dropped"]\n' + order("project"))
    chosen = box.write("chosen.toml", 'disable = ["wrappers-before-stdlib"]\n' + order("user"))
    names = rule_names(box, env={"CUDASHIM_CONFIG": chosen})
    assert {"user", "project", "toolkit-before-env"} <= names
    assert not {"dropped", "too-far", "wrappers-before-stdlib"} & names
    assert f'# {user}\nname = "user"' in box.cudashim("config").stdout
    assert f'# {chosen}\nname = "user"' in box.cudashim("config", env={"CUDASHIM_CONFIG": chosen}).stdout


def test_the_file_above_the_source_serves_an_out_of_tree_build(box):
    box.write("../source/cudashim.toml", "oops")
    result = box.cudashim("gcc", "-c", box.write("../source/deep/a.c"), check=False)
    assert "source/cudashim.toml" in result.stderr
    box.write("cudashim.toml")
    box.cudashim("gcc", "-c", "../source/deep/a.c")


def test_a_broken_link_to_a_policy_is_an_error(box):
    (box.work / "cudashim.toml").symlink_to("moved.toml")
    assert "cudashim.toml: No such file" in box.cudashim("gcc", "-c", box.write("a.c"), check=False).stderr


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_another_users_file_is_not_trusted(box):
    os.chown(box.write("cudashim.toml", order("theirs")), 65534, 65534)
    assert "theirs" not in rule_names(box)
    assert "another user owns it" in box.cudashim("gcc", "-c", box.write("a.c")).stderr


@pytest.mark.parametrize("saved", [SITE.encode(), SITE.replace("\n", "\r\n").encode(), SITE.encode("utf-8-sig")])
def test_files_as_people_save_them(box, saved):
    box.write("cudashim.toml", saved)
    env = box.conda_env()
    (env / "x.h").touch()
    site = box.write("../home/site/1/x.h").resolve()
    assert box.winner("x.h", box.shims() / "gcc", "-I", env, "-I", site.parent) == site


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[[oder]]", 'unknown key "oder" (did you mean "order"?)'),
        ("\n\nfirst = \n", "line 3"),
        ("[order]\nfirst = 'a'", "two brackets"),
        ("[[order]]\nfirst = 'toolkit'", '"then" is missing'),
        ("[[order]]\nfirst = 'toolkt'\nthen = 'env'", 'unknown group "toolkt" (did you mean "toolkit"?)'),
        ("[[order]]\nfirst = 1\nthen = 'env'", '"first" must be a string'),
        ("[[order]]\nfirst = 'env'\nthen = 'env'", "before itself"),
        ("[[order]]\nname = 'mine'\nfirst = 'env'\nthen = 'toolkit'", '"toolkit-before-env"'),
        ("[[order]]\nname = 'mine'\nfirst = 'env'\nthen = 'toolkit'", '"mine"'),
        (order("a") + order("a"), 'two rules are named "a"'),
        ("[groups]\ndisable = ['toolkit-before-env']", "above the first table"),
        (order("a") + "disable = ['a']", "above the first table"),
        ("disable = ['toolkit-before-evn']", 'did you mean "toolkit-before-env"'),
        ("use = 'everything'", "unknown shipped policy"),
        ("compiler = '/bin/evil'", 'unknown key "compiler"'),
        ("with_cuda = 'yes'", "true or false"),
        ("[groups]\nenv = '/x'", "built-in group"),
        ("[[arch]]\nmin = 7.0", "whole number"),
        ("[[arch]]\nmin = 7", "write 70"),
        ("[[arch]]\nmin = 90\nmax = 80", "above"),
        ("[[arch]]\nfiles = 'a.cu'", 'needs "min"'),
        (SITE.encode("utf-16"), "UTF-8"),
        pytest.param("x = " + "[" * 5000, "", id="deep"),
        pytest.param("#" * 300_000, "at most", id="large"),
    ],
)
def test_a_bad_policy_stops_the_compile_with_one_line(box, text, message):
    box.write("cudashim.toml", text)
    result = box.cudashim("gcc", "-c", box.write("a.c"), check=False)
    assert result.returncode == 2
    (line,) = result.stderr.splitlines()
    assert all(part in line for part in (message, str(box.work / "cudashim.toml"), "CUDASHIM_DISABLE=1"))
    assert not (box.work / "a.o").exists()


@pytest.mark.parametrize("command", [["config"], ["run", "--", "true"], ["env"]])
def test_a_missing_chosen_policy(box, command):
    result = box.cudashim(*command, env={"CUDASHIM_CONFIG": "absent.toml"}, check=False)
    assert result.returncode == 2
    assert "absent.toml" in result.stderr


@pytest.mark.parametrize(
    ("glob", "path", "expected"),
    [
        ("/a/*/c", "/a/b/c", True),
        ("/a/*", "/a/b/c", False),
        ("/a/**/*.cu", "/a/k.cu", True),
        ("/a/**/*.cu", "/a/b/c/k.cu", True),
        ("/a/**", "/b/c", False),
    ],
)
def test_globs(glob, path, expected):
    assert matches_any([glob], [path]) == expected
