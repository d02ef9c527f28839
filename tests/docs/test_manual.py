"""The manual's commands run and print what it shows, its policies load, and its links lead somewhere."""

import re
import shutil

import pytest

from support import EXAMPLE, REPOSITORY, program, stray, toolkit

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]
SMI = '#!/bin/sh\n[ $# = 0 ] && echo "CUDA Version: 13.0" || echo 9.0\n'


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)


def pages_with(language, pages=PAGES):
    return pytest.mark.parametrize(
        "page", [page for page in pages if blocks(page, language)], ids=lambda page: page.name
    )


@pytest.fixture
def project(box):
    """The example project, in an active conda env that is polluted."""
    cuda = toolkit("13.0")
    include = box.conda_env(stray("QUIET"))
    (include / "some_library.h").touch()
    shutil.copytree(EXAMPLE, box.work, dirs_exist_ok=True)
    shutil.copy(REPOSITORY / "tests/nvrtc/sort.cu", box.work)
    box.write("configure", "#!/bin/sh\necho '#include <cuda.h>' | gcc -E - >/dev/null", executable=True)
    box.prepend_path(cuda.root / "bin")
    box.environ.update(CONDA_PREFIX=include.parent, CMAKE_PREFIX_PATH=include.parent, LIBRARY_PATH=cuda.lib)


# The README's two commands are this suite and tests/install's run of the demo.
@pages_with("sh", PAGES[1:])
def test_commands(box, project, page):
    if "ccache nvcc" in page.read_text():
        program("ccache")
    for block in blocks(page, "sh"):
        box.run("bash", "-ec", block)


def as_in_the_manual(box, text):
    """The manual has the toolkit in /opt/cuda-13.0, the environment in /opt/conda/envs/torch, and Debian 12's gcc."""
    text = text.replace(str(box.environ["CONDA_PREFIX"]), "/opt/conda/envs/torch").replace(f"{box.work}/", "")
    text = text.replace(str(box.root / f"installed-{toolkit('13.0').root.name}"), "/opt/cuda-13.0")
    return re.sub(r"gcc [\d.]+", "gcc 12.2.0", text)


def is_shown(shown, printed):
    """Compare word by word, since the paths' lengths decide where lines break. A line of "..." is any text."""

    def words(text):
        return re.sub(r"─+", "─", " ".join(text.split()))

    pieces = (re.escape(words(piece)) for piece in re.split(r"^ *\.\.\.$", shown, flags=re.M))
    return re.fullmatch(".*".join(pieces), words(printed))


@pages_with("console")
def test_commands_shown_with_their_output(box, project, page):
    box.prepend_path(box.installer_layout(toolkit("13.0")).nvcc.parent)
    # The reports are drawn wide enough that no path is folded, and the GPU is the manual's.
    box.prepend_path(box.write("../fake/nvidia-smi", SMI, executable=True).parent)
    box.environ["COLUMNS"] = "1000"
    box.write("src/scan.cu", "#include <cub/version.cuh>")
    box.write("src/solve.cu", "#include <cusparse.h>\n#include <cublas_v2.h>")
    with open(box.work / "CMakeLists.txt", "a") as lists:
        lists.write("target_sources(example PRIVATE src/scan.cu)\n")
    if re.search(r"^\$ cudashim (audit|compdb)", "".join(blocks(page, "console")), re.M):
        box.run("sh", "-c", "cmake -G Ninja -B build -DCMAKE_EXPORT_COMPILE_COMMANDS=ON && cmake --build build")
    for block in blocks(page, "console"):
        examples = re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block, re.M)
        assert examples
        for command, shown in examples:
            printed = as_in_the_manual(box, box.run("bash", "-c", f"exec 2>&1; {command}", check=False).stdout)
            assert is_shown(shown, printed), f"$ {command}\n{printed}"


@pages_with("toml")
def test_policies(box, page):
    default = box.cudashim("config").stdout.count("\nname = ")
    for block in blocks(page, "toml"):
        box.write("cudashim.toml", block)
        assert box.cudashim("config").stdout.count("\nname = ") > default


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in headings]


def test_ci_runs_the_readmes_test_command():
    command = ".venv/bin/pytest -n auto"
    assert command in blocks(PAGES[0], "sh")[0]
    assert (REPOSITORY / ".ci/run").read_text().endswith(f"\n{command}\n")
