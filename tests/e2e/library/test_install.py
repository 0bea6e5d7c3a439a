"""What is installed, used from outside the checkout."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from importlib.util import find_spec

import pytest
from driver import PROGRAM, ROOT

BUILD = PROGRAM.parent
pytestmark = pytest.mark.usefixtures("compiling_as_users_do")


def call(*words, cwd=None, **environment):
    command = list(map(str, words))
    done = subprocess.run(command, capture_output=True, text=True, cwd=cwd, env={**os.environ, **environment})
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]
    return done.stdout


def assert_runs_the_demo(program, examples, folder):
    call(program, "run", examples / "demo.lua", "--backend", "cpu", "--out", folder / "demo", cwd=folder)
    assert list((folder / "demo").glob("*.png"))


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """Moved after installing, so that no path in it may be absolute."""
    folder = tmp_path_factory.mktemp("install")
    call("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


def test_libraries_export_only_the_header(prefix):
    declared = set(
        re.findall(r"^(?!typedef)\w[\w *]*\b(wavesmith_\w+)\(", (prefix / "include/wavesmith.h").read_text(), re.M)
    )
    for name, table in ("libwavesmith.so", "-D"), ("libwavesmith.a", "-g"):
        symbols = call("nm", table, "--defined-only", next(prefix.rglob(name)))
        assert set(re.findall(r"^[0-9a-f]+ \w (\S+)", symbols, re.M)) == declared


def test_find_package_builds_the_monte_carlo_example(prefix, tmp_path):
    source = prefix / "share/wavesmith/examples/embedding"
    call("cmake", "-S", source, "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}", "-DCMAKE_BUILD_TYPE=Release")
    call("cmake", "--build", tmp_path)
    mean, spread = map(int, re.findall(r"\d+", call(tmp_path / "monte_carlo", 200))[:2])
    assert 0 < spread < 50 and abs(mean - 3300) < 4 * spread


def test_find_package_links_the_static_library(prefix, tmp_path):
    source = shutil.copytree(prefix / "share/wavesmith/examples/embedding", tmp_path / "source") / "CMakeLists.txt"
    source.write_text(source.read_text().replace("wavesmith::wavesmith", "wavesmith::static"))
    call("cmake", "-S", source.parent, "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}")
    call("cmake", "--build", tmp_path)
    assert "libwavesmith" not in call("ldd", tmp_path / "monte_carlo")
    assert "/usr/" not in next(prefix.rglob("wavesmith-targets.cmake")).read_text()


def test_pkg_config_links_the_static_library(prefix, tmp_path):
    folder = next(prefix.rglob("pkgconfig"))
    flags = call("pkg-config", "--static", "--cflags", "--libs", "wavesmith", PKG_CONFIG_PATH=str(folder))
    flags = shlex.split(flags.replace("-lwavesmith", "-l:libwavesmith.a"))
    call("cc", prefix / "share/wavesmith/examples/embedding/monte_carlo.c", *flags, "-o", tmp_path / "sampler")
    assert "libwavesmith" not in call("ldd", tmp_path / "sampler")
    assert "bed speed" in call(tmp_path / "sampler", 4)


def test_the_library_needs_no_compiler(tmp_path):
    text = """import wavesmith as ws
print(ws.Simulation("scalar", grid=dict(nx=9, spacing=1), model=dict(vp=2000), initial=dict(p=1), time=dict(steps=9),
                    final=["p"], backend="cpu").run()["final_p"].tobytes().hex())"""
    outputs = set()
    for name, programs in ("instant", []), ("optimising", ["cc", "as", "ld"]):
        (folder := tmp_path / name).mkdir()
        for program in programs:
            (folder / program).symlink_to(shutil.which(program))
        places = {"PATH": str(folder), "PYTHONPATH": str(BUILD / "python"), "WAVESMITH_CACHE": str(folder / "cache")}
        outputs.add(call(sys.executable, "-c", text, **places))
    assert len(outputs) == 1 and outputs.pop().strip("0\n")


@pytest.mark.skipif(not shutil.which("dpkg-shlibdeps"), reason="dpkg-dev is not installed")
def test_the_deb_runs_the_demo(tmp_path):
    call("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", tmp_path, cwd=tmp_path)
    (package,) = tmp_path.glob("wavesmith_*.deb")
    needs = call("dpkg-deb", "--field", package, "Depends")
    assert "liblua5.4" in needs and "mpi" not in needs
    call("dpkg-deb", "--extract", package, tmp_path / "root")
    assert {"libtcc-dev", "libsegyio-dev", "LGPL-2.1"} <= set(
        os.listdir(tmp_path / "root/usr/share/doc/wavesmith/notices")
    )
    assert_runs_the_demo(tmp_path / "root/usr/bin/wavesmith", tmp_path / "root/usr/share/wavesmith/examples", tmp_path)


@pytest.mark.skipif(not find_spec("scikit_build_core"), reason="scikit-build-core is not installed")
def test_a_wheel_from_a_git_url_runs_without_its_checkout(tmp_path):
    checkout, site = tmp_path / "checkout", tmp_path / "site"
    checkout.mkdir()
    for name in "codegen", "dsl", "examples", "runtime", "templates":
        shutil.copytree(ROOT / name, checkout / name)
    for name in "CMakeLists.txt", "layers.cmake", "pyproject.toml", "README.md", "LICENSE":
        shutil.copy(ROOT / name, checkout)
    for words in (
        ["init"],
        ["add", "."],
        ["-c", "user.name=test", "-c", "user.email=test@invalid", "commit", "-m", "Test"],
    ):
        call("git", *words, cwd=checkout)
    pip = [sys.executable, "-m", "pip", "--no-cache-dir", "--disable-pip-version-check"]
    offline = ["--no-index", "--no-deps"]
    # Unoptimised, which builds several times sooner.
    call(
        *pip,
        "wheel",
        *offline,
        "--no-build-isolation",
        "-w",
        tmp_path,
        f"git+{checkout.as_uri()}",
        SKBUILD_CMAKE_BUILD_TYPE="Plain",
    )
    shutil.rmtree(checkout)
    call(*pip, "install", *offline, "--target", site, *tmp_path.glob("wavesmith-*-py3-none-*.whl"))
    assert_runs_the_demo(site / "bin/wavesmith", site / "wavesmith/examples", tmp_path)
    sampler = tmp_path / "sampler"
    call("cmake", "-S", site / "wavesmith/examples/embedding", "-B", sampler, f"-DCMAKE_PREFIX_PATH={site}/wavesmith")
    call("cmake", "--build", sampler)
    assert "bed speed" in call(sampler / "monte_carlo", 4)
    for binary in site / "wavesmith/libwavesmith.so", site / "bin/wavesmith":
        outside = {
            line.split(".")[0].strip()
            for line in call("ldd", binary).splitlines()
            if " => " in line and str(site) not in line
        }
        assert outside <= {"libc", "libm", "libdl", "libpthread"}
    # Stands for the extra's compiler, which both the program and the package must find.
    (site / "ziglang").mkdir()
    (site / "ziglang/zig").write_text(
        f'#!/bin/sh\n[ "$1" = cc ] && shift && PATH={shlex.quote(os.environ["PATH"])} exec cc "$@"\n'
    )
    (site / "ziglang/zig").chmod(0o755)
    bare = {
        "PATH": "/nonexistent",
        "PYTHONPATH": str(site),
        "WAVESMITH_CACHE": str(tmp_path / "cache"),
        "WAVESMITH_CC": "",
    }
    assert str(site / "ziglang/zig") in call(site / "bin/wavesmith", "devices", **bare)
    script = "import sys, wavesmith; wavesmith.Simulation.from_script(sys.argv[1], backend='cpu').run()"
    call(sys.executable, "-c", script, site / "wavesmith/examples/demo.lua", **bare)
    assert list((tmp_path / "cache").rglob("*.so"))
    assert "vz is" in call(
        sys.executable, site / "wavesmith/examples/python/gather.py", PYTHONPATH=str(site), cwd=tmp_path
    )


@pytest.mark.parametrize(("compiler", "wanted"), [("cc -w", "liblua5.4-dev"), ("x86_64-absent-gcc", "gcc")])
def test_a_build_names_the_packages_that_it_lacks(tmp_path, monkeypatch, compiler, wanted):
    monkeypatch.setenv("CC", compiler)
    nowhere = [f"-DCMAKE_FIND_ROOT_PATH={tmp_path}", "-DCMAKE_FIND_ROOT_PATH_MODE_INCLUDE=ONLY"]
    done = subprocess.run(["cmake", "-S", ROOT, "-B", tmp_path, *nowhere], capture_output=True, text=True, check=False)
    packages = done.stderr.partition("sudo apt-get install ")[2].splitlines()[0].split()
    assert done.returncode and packages[0] == wanted and "libtcc-dev" in packages
    assert all(package in (ROOT / "bootstrap.sh").read_text() for package in packages)
