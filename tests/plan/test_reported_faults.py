"""Repairs for faults that people have reported in public."""

from support import output, part, toolkit


def is_repaired(box, message, *command):
    assert message in output(box.run(*command, check=False))
    return box.cudashim(*command).returncode == 0


def test_an_architecture_that_is_newer_than_nvcc_and_this_gpu(box):
    command = [toolkit("12.1").nvcc, *(f"-gencode=arch=compute_{n},code=sm_{n}" for n in (61, 120))]
    box.prepend_path(box.write("fake/nvidia-smi", "#!/bin/sh\necho 6.1\n", executable=True).parent)
    assert is_repaired(box, "Unsupported gpu architecture", *command, "-c", box.write("k.cu"))


def test_a_temporary_directory_that_is_not_there(box):
    box.environ["TMPDIR"] = box.root / "nowhere"
    assert is_repaired(box, "Could not open output file", toolkit("13.0").nvcc, "-E", box.write("k.cu"))


def test_the_nvtx_library_under_its_old_name(box):
    cuda = box.installer_layout(toolkit("13.0"))
    (cuda.lib / "libnvtx3interop.so").symlink_to(part("torch-2.14.1") / "nvidia/cu13/lib/libnvtx3interop.so.1")
    source = box.write("a.c", 'int nvtxRangePushA(const char *);\nint main() { nvtxRangePushA("a"); }\n')
    assert is_repaired(box, "cannot find -lnvToolsExt", "gcc", source, "-L", cuda.lib, "-lcudart", "-lnvToolsExt")


def test_the_crypt_h_of_an_old_python_with_condas_gcc(box):
    python = box.write("env/include/python3.8/Python.h", "#include <crypt.h>\n").parent
    flags = ["-ccbin", part("conda-gcc") / "bin/x86_64-conda-linux-gnu-g++", "-I", python]
    source = box.write("k.cu", "#include <Python.h>\n")
    assert is_repaired(box, "crypt.h: No such file", toolkit("13.0").nvcc, *flags, "-E", source)
