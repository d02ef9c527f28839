"""Downloads. One comes from conda-forge; faults are staged with a small channel that the test serves itself."""

import hashlib
import io
import json
import os
import signal
import ssl
import subprocess
import sysconfig
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from support import CUDASHIM, program, toolkit

INSTALL = [CUDASHIM, "toolkit", "install", "12.9"]
HEADERS = ["cuda_runtime.h", "cuda_runtime_api.h", "crt/host_config.h", "nv/target", "cuda.h"]


def package(name, files):
    index = {"name": name, "version": "12.9", "build": "0", "build_number": 0, "depends": [], "subdir": "linux-64"}
    index["license"] = "LicenseRef-NVIDIA-End-User-License-Agreement"
    paths = {"paths_version": 1, "paths": [{"_path": path, "path_type": "hardlink"} for path in files]}
    described = {"info/index.json": json.dumps(index).encode(), "info/paths.json": json.dumps(paths).encode()}
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:bz2") as archive:
        for path, data in {**described, **files}.items():
            member = tarfile.TarInfo(path)
            member.size, member.mode = len(data), 0o755
            archive.addfile(member, io.BytesIO(data))
    data = packed.getvalue()
    return {**index, "size": len(data), "sha256": hashlib.sha256(data).hexdigest()}, data


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        data = server.files.get(self.path.rpartition("/conda-forge/")[2])
        self.send_response(404 if data is None else 200)
        self.send_header("Content-Length", str(len(data or b"")))
        self.end_headers()
        if self.command == "GET" and data:
            server.requests.append(self.path)
            self.wfile.write(data[: len(data) // 2])
            if "cuda-nvcc-tools" in self.path:
                server.halfway.set()
                server.go_on.wait(60)
            self.wfile.write(data[len(data) // 2 :])

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


class Mirror(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        cuda = toolkit("12.9")
        contents = {
            "cuda-nvcc-tools": {"bin/nvcc": f'#!/bin/sh\nexec {cuda.nvcc} "$@"\n'.encode(), "bulk": bytes(8 << 20)},
            "cuda-cudart-dev": {f"include/{name}": (cuda.include / name).read_bytes() for name in HEADERS},
            **{name: {f"share/{name}": b""} for name in ("cuda-version", "cuda-nvcc-impl", "cuda-cccl")},
        }
        packages = {f"{name}-12.9-0.tar.bz2": package(name, files) for name, files in contents.items()}
        self.files = {f"linux-64/{name}": data for name, (_, data) in packages.items()}
        for subdir, records in [("linux-64", {name: record for name, (record, _) in packages.items()}), ("noarch", {})]:
            self.files[f"{subdir}/repodata.json"] = json.dumps({"packages": records}).encode()
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.halfway, self.go_on = threading.Event(), threading.Event()
        self.go_on.set()

    def handle_error(self, *_):
        """Clients hang up on purpose."""


@pytest.fixture
def mirror(bare):
    with Mirror() as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        (bare.home / ".condarc").write_text(f"channel_alias: {server.url}\n")
        yield server
        server.go_on.set()
        server.shutdown()


def start(bare):
    streams = {"stdin": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(bare.command(*INSTALL), env=bare.environ, cwd=bare.work, start_new_session=True, **streams)


def downloaded(bare):
    return sorted(path.name for path in bare.data.glob("toolkits/*"))


def test_a_machine_with_no_nvcc_and_no_compiler_at_all(bare):
    """The toolkit and gcc come from conda-forge, and build a module for a Python that is not conda's."""
    bare.reach_package_index()
    bare.environ["CONDARC"] = os.environ.get("CONDARC") or os.path.expanduser("~/.condarc")
    bare.venv()
    system_compilers = {os.path.realpath(program(name)) for name in ("gcc", "g++")}
    bare.mounts += [["--bind", "/dev/null", path] for path in system_compilers]
    module = '#include <Python.h>\n#include <iostream>\nstatic PyModuleDef it = {{}, "m"};\n'
    bare.write("m.cu", module + "PyMODINIT_FUNC PyInit_m() { std::cout << __GNUC__; return PyModuleDef_Init(&it); }")
    build = ["nvcc", "-shared", "-Xcompiler=-fPIC", f"-I{sysconfig.get_path('include')}", "m.cu", "-o", "m.so"]
    said = bare.cudashim("run", "--toolkit", "12.1", "--", *build).stderr
    assert "downloading CUDA 12.1 from conda-forge" in said and "downloading gcc 12" in said
    assert bare.run("python", "-c", "import ctypes; ctypes.CDLL('libstdc++.so.6'); import m").stdout == "12"
    assert "downloading" not in bare.auto(*build).stderr
    for name in ("12.1", "gcc-12"):
        bare.cudashim("toolkit", "remove", name)
    assert not [*bare.data.glob("toolkits/*"), *bare.data.glob("assembled/*")]


def test_it_says_what_comes_and_fetches_it_once(bare, mirror):
    lines = bare.run(*INSTALL).stderr.splitlines()
    assert lines[0].startswith("cudashim: downloading CUDA 12.9 from conda-forge: 5 packages, 1 MB, to ")
    assert lines[1] == "cudashim: it is under NVIDIA's End User License Agreement"
    assert "downloaded 1 MB of 1 MB" in lines[-2]
    assert "downloaded" in bare.cudashim("toolkit", "list").stdout
    mirror.requests.clear()
    bare.run(*INSTALL)
    assert not mirror.requests
    assert sorted(path.name for path in bare.home.iterdir()) == [".cache", ".condarc", ".local"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_download(bare, mirror, number):
    mirror.go_on.clear()
    with start(bare) as process:
        assert mirror.halfway.wait(60)
        (os.killpg if number == signal.SIGINT else os.kill)(process.pid, number)
        assert "Traceback" not in process.communicate()[1] and process.returncode
    assert downloaded(bare) == ["cuda-12.9"] * (number == signal.SIGKILL)
    assert "No CUDA toolkit" in bare.cudashim("toolkit", "list").stdout
    mirror.go_on.set()
    bare.run(*INSTALL)
    assert "12.9" in bare.cudashim("toolkit", "list").stdout


def test_two_downloads_at_once(bare, mirror):
    mirror.go_on.clear()
    with start(bare) as first:
        assert mirror.halfway.wait(60)
        with start(bare) as second:
            assert "waiting for another download" in second.stderr.readline()
            mirror.go_on.set()
            assert "downloading" not in second.stderr.read()
        first.communicate()
    assert (first.returncode, second.returncode) == (0, 0)
    assert sum("cuda-nvcc-tools" in path for path in mirror.requests) == 1


def test_a_full_disk(bare, mirror):
    bare.data.mkdir(parents=True)
    bare.mounts.append(["-t", "tmpfs", "-o", "size=2m,mode=700", "none", bare.data])
    result = bare.run("sh", "-c", f'"$@"; echo $?; ls -A {bare.data}/toolkits', "sh", *INSTALL)
    assert result.stdout == "1\n"
    assert "No space left on device" in result.stderr.splitlines()[-1]


def test_a_damaged_package(bare, mirror):
    mirror.files["linux-64/cuda-cccl-12.9-0.tar.bz2"] = package("cuda-cccl", {"other": b""})[1]
    result = bare.run(*INSTALL, check=False)
    assert result.returncode == 1 and "could not download CUDA 12.9" in result.stderr
    assert downloaded(bare) == []


def test_offline_asks_nothing(bare, mirror):
    assert bare.auto("true", check=False).returncode == 1
    assert not mirror.requests


def test_a_release_that_is_not_on_offer(bare, mirror):
    result = bare.cudashim("toolkit", "install", "11.8", check=False)
    assert result.stderr == "cudashim: conda-forge has no nvcc 11.8; it has 12.9\n"


@pytest.mark.parametrize("way", ["custom_channels", "variable", "pixi", "proxy_servers", "proxy variable"])
def test_mirrors_and_proxies(bare, mirror, way):
    (bare.home / ".condarc").write_text("channel_alias: http://mirror.invalid\n")
    if way == "pixi":
        table = f'[mirrors]\n"http://mirror.invalid/conda-forge" = ["{mirror.url}/conda-forge"]\n'
        bare.write("../home/.pixi/config.toml", table)
    elif "variable" in way:
        bare.environ["http_proxy" if "proxy" in way else "CONDA_CHANNEL_ALIAS"] = mirror.url
    else:
        key = "http" if way == "proxy_servers" else "conda-forge"
        bare.write("../home/.config/conda/condarc", f"{way}:\n  {key}: {mirror.url}\n")
    bare.run(*INSTALL)
    assert downloaded(bare) == ["cuda-12.9"] and mirror.requests


def test_a_mirror_with_its_own_certificate(bare):
    new_key = ["openssl", "req", "-x509", "-nodes", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
    bare.run(*new_key, "-subj", "/CN=ca", "-keyout", "ca.key", "-out", "ca.pem")
    leaf = ["-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=CA:FALSE", "-subj", "/CN=mirror"]
    bare.run(*new_key, *leaf, "-CA", "ca.pem", "-CAkey", "ca.key", "-keyout", "key.pem", "-out", "mirror.pem")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(bare.work / "mirror.pem", bare.work / "key.pem")
    with Mirror() as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        alias = f"channel_alias: https://me:secret@127.0.0.1:{server.server_port}\n"
        (bare.home / ".condarc").write_text(alias)
        refused = bare.run(*INSTALL, check=False)
        (bare.home / ".condarc").write_text(f"{alias}ssl_verify: {bare.work}/ca.pem\n")
        accepted = bare.run(*INSTALL, check=False)
        server.shutdown()
    assert "certificate" in refused.stderr and "secret" not in refused.stderr
    assert accepted.returncode == 0, accepted.stderr


def test_only_downloads_are_removed(bare, mirror):
    bare.place(toolkit("13.0"), "cuda")
    foreign = bare.write("../home/.local/share/cudashim/toolkits/cuda-12.9/mine")
    assert "is in the way" in bare.run(*INSTALL, check=False).stderr
    for name in ("13.0", "12.9", "/usr/local/cuda", "..", ""):
        assert bare.cudashim("toolkit", "remove", name, check=False).returncode == 2
    foreign.unlink()
    bare.run(*INSTALL)
    bare.cudashim("toolkit", "remove", "12.9")
    assert downloaded(bare) == [] and toolkit("13.0").nvcc.exists()


def test_the_network_is_left_alone_when_no_download_could_fit_better(bare, mirror):
    bare.venv("torch-2.14.1", "wheels-13.0")
    bare.gpus("7.0")
    assert "cannot compile for sm_70" in bare.cudashim("run", "--toolkit", "auto", "--", "true").stderr
    assert not mirror.requests


def test_a_gpu_that_no_installed_toolkit_knows(bare, mirror):
    bare.prepend_path(toolkit("13.0").root / "bin")
    bare.gpus("7.0")
    assert "release 12.9" in bare.cudashim("run", "--toolkit", "auto", "--", "nvcc", "--version").stdout
