"""What can go wrong around a run: the cache, the compiler, memory, and equations that are wrong or enormous."""

import os
import resource
import subprocess
import sys

import numpy as np
import pytest
from driver import PROGRAM, ROCK, names

SOUND = [{"at": [153.7, 141.2], "wavelet": "ricker(10)", "pressure": 1}]
BARE = dict.fromkeys(["sources", "receivers", "record", "model", "boundary"])
# Long enough on TinyCC's code for a run to wait for the system compiler, and so to fill the cache.
LONG = {"grid": {"nx": 41, "nz": 31, "spacing": 10}, "time": {"steps": 4000, "dt": 0.001}, "order": 2}


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("WAVESMITH_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("WAVESMITH_TCC_UPDATES")
    return tmp_path / "cache"


@pytest.fixture
def gpu(monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", str(PROGRAM.parent / "shim"))
    monkeypatch.setenv("WAVESMITH_NVRTC", "libcuda.so.1")


def on_cpu(ws, script):
    return ws.run(script, "--backend", "cpu", "--threads", 1)


def test_many_processes_share_a_cold_cache_and_survive_its_damage(ws, cache):
    script = ws.script(**LONG, equations="physics.scalar", model={"vp": 3000}, record=names("p"), sources=SOUND)
    wanted = ws.run(script, "--backend", "tcc")["p"]
    command = [PROGRAM, "run", script, "--backend", "cpu", "--threads", "1", "--no-pictures", "--quiet", "--out"]
    runs = [subprocess.Popen([*command, ws.folder / f"racer{k}"]) for k in range(16)]
    assert [run.wait() for run in runs] == [0] * 16
    assert wanted.any() and all(np.array_equal(np.load(ws.folder / f"racer{k}/p.npy"), wanted) for k in range(16))
    [entry] = cache.iterdir()
    whole = entry.read_bytes()
    for damaged in (whole[: len(whole) // 2], b"", whole[:4096] + bytes(4096) + whole[8192:]):
        entry.write_bytes(damaged)
        assert np.array_equal(on_cpu(ws, script)["p"], wanted)
        assert len(entry.read_bytes()) == len(whole) and entry.read_bytes() != damaged


@pytest.mark.parametrize("kind", ["read-only", "a file", "open to all"])
def test_a_cache_that_cannot_be_used_only_costs_time(ws, cache, kind):
    if kind == "a file":
        cache.write_text("")
    else:
        cache.mkdir()
        cache.chmod(0o500 if kind == "read-only" else 0o777)
    script = ws.script(**LONG)
    out = on_cpu(ws, script)
    assert out.report["backend"] == "cpu"
    assert out["vz"].any() and np.array_equal(out["vz"], ws.run(script, "--backend", "tcc")["vz"])
    assert kind != "open to all" or not any(cache.iterdir())


def test_the_cache_is_private_and_drops_its_oldest_entries(ws, cache):
    script = ws.script(**LONG, equations="physics.scalar", model={"vp": 3000}, record=names("p"), sources=SOUND)
    on_cpu(ws, script)
    [entry] = cache.iterdir()
    assert cache.stat().st_mode & 0o077 == entry.stat().st_mode & 0o077 == 0
    for age, name in enumerate(["ws1-newer.so", "ws1-older.so", "not ours"]):
        with open(cache / name, "wb") as file:
            file.truncate(300 << 20)
        os.utime(cache / name, (0, 1000 - age))
    entry.chmod(0o666)
    on_cpu(ws, script)
    assert entry.stat().st_mode & 0o077 == 0
    assert {path.name for path in cache.iterdir()} == {entry.name, "ws1-newer.so", "not ours"}


@pytest.mark.parametrize("compiler", [None, "echo out of order >&2; exit 1", "exit 0"])
def test_without_a_working_compiler_a_run_stays_on_tinycc(ws, cache, monkeypatch, compiler):
    script = ws.script(**LONG)
    wanted = ws.run(script, "--backend", "tcc")["vz"]
    if compiler:
        (ws.folder / "cc").write_text(f"#!/bin/sh\n{compiler}\n")
        (ws.folder / "cc").chmod(0o755)
    monkeypatch.setenv("PATH", str(ws.folder))
    monkeypatch.delenv("WAVESMITH_CC", raising=False)
    out = on_cpu(ws, script)
    assert out.report["backend"] == "tcc" and out.stderr.count("staying on TinyCC") == 1
    assert ("out of order" in out.stderr) == ("echo" in str(compiler))
    assert wanted.any() and np.array_equal(out["vz"], wanted)


@pytest.mark.parametrize(
    ("backend", "schedule"),
    [("reference", "plain"), ("tcc", "plain"), ("cpu", "wavefront"), ("cuda", "sweep"), ("cuda", "stream")],
)
def test_a_blow_up_stops_every_back_end(ws, gpu, backend, schedule):
    script = ws.script(
        **{**BARE, "receivers": [[0, 0]], "record": names("calm")},
        equations='equations(function() local calm, wild = field("calm"), field("wild")'
        " Next[calm] = 0.5 * calm  Next[wild] = 2 * (wild{ x = 1 } + wild{ x = -1 }) + calm{ z = 1 } end)",
        shots=[{"sources": [{"at": [100, 100], "wavelet": "ricker(0.1)", "into": {"calm": a}}]} for a in (0, 1)],
        time={"steps": 3000},
        grid={"nx": 12, "nz": 12, "spacing": 10},
        final=names("wild"),
    )
    done = ws.call("run", script, "--backend", backend, "--schedule", schedule)
    assert done.returncode == 1 and "of shot 1, wild is no longer finite" in done.stderr
    assert 60 < int(done.stderr.split("by step ")[1].split()[0]) < 1000
    assert not (ws.folder / "out/calm.npy").exists()


@pytest.mark.parametrize(
    "keys",
    [
        {"grid": {"nx": 70000, "nz": 2000000, "spacing": 10}},
        {"grid": {"nx": 10**9, "nz": 10**9, "spacing": 10}},
        {"receivers": "line({ 0, 0 }, { 400, 0 }, 100000)", "time": {"steps": 500000000, "dt": 0.001}},
    ],
)
def test_a_run_too_large_is_refused_with_its_memory(ws, keys):
    assert " GB of memory" in ws.refusal(ws.script(**keys))


def test_snapshots_more_steps_apart_than_a_number_holds_give_the_first(ws):
    out = ws.simulate(
        **{**BARE, "snapshots": {"fields": names("u"), "every": 16}},
        equations='equations(function() local u = field("u")  Next[u] = u + 1 end)',
        grid={"nx": 3, "spacing": 1},
        initial={"u": 7},
        time={"steps": 4, "dt": 1e-320},
    )
    assert out["snapshots_u"].tolist() == [[[7, 7, 7]]]


def test_traces_count_both_as_recorded_and_as_resampled(ws):
    steps = int(0.6 * os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE") / 4 / 50000)
    script = ws.script(receivers="line({ 0, 0 }, { 400, 0 }, 50000)", time={"steps": steps, "dt": 0.001})
    assert " GB of memory" in ws.refusal(script, "--backend", "tcc")


def test_a_run_too_large_for_the_gpu_is_refused(ws, gpu, monkeypatch):
    monkeypatch.setenv("SHIM_MEGABYTES", "8")
    script = ws.script(grid={"nx": 1000, "nz": 1000, "spacing": 10})
    assert "but the GPU has 0.00839 GB" in ws.refusal(script, "--backend", "cuda")


@pytest.mark.skipif("WAVESMITH_LARGE_TESTS" not in os.environ, reason="needs 9 GB; set WAVESMITH_LARGE_TESTS")
def test_cells_past_two_to_the_31_are_reached(ws):
    far = [65599, 32799]
    out = ws.simulate(
        **{**BARE, "sources": [{"at": far, "wavelet": "function() return 1 end", "into": {"u": 3}}]}
        | {"receivers": [far, [0, 0]], "record": names("u")},
        equations='equations(function() local u = field("u")  Next[u] = 2 * u end)',
        grid={"nx": 65600, "nz": 32800, "spacing": 1},
        time={"steps": 2},
    )
    assert out["u"][0].tolist() == [[0, 3, 9], [0, 0, 0]]


@pytest.mark.skipif("WAVESMITH_LARGE_TESTS" not in os.environ, reason="needs 18 GB; set WAVESMITH_LARGE_TESTS")
def test_samples_past_two_to_the_31_are_recorded(ws):
    out = ws.simulate(
        **{**BARE, "receivers": "line(0, 32799, 32800)", "record": names("u")},
        equations='equations(function() local u = field("u")  Next[u] = u + 1 end)',
        grid={"nx": 32800, "spacing": 1},
        initial={"u": "function(x) return 100 * x end"},
        time={"steps": 65599},
    )
    traces = np.load(out.folder / "u.npy", mmap_mode="r")[0]
    for receiver in 0, 16400, 32799:
        assert np.array_equal(traces[receiver], 100 * receiver + np.arange(65600))
    (out.folder / "u.npy").unlink()


@pytest.mark.parametrize(
    ("size", "varying", "arrays"), [((2500, 2500), False, 5), ((2500, 2500), True, 10), ((170, 170, 170), True, 17)]
)
def test_peak_memory_is_that_of_the_arrays(ws, size, varying, arrays):
    axes, middle = "xz" if len(size) == 2 else "xyz", [500] * len(size)
    rough = np.random.default_rng(1).random(size, dtype="f4") / 10 + 1 if varying else 1
    script = ws.script(
        grid={**{f"n{axis}": n for axis, n in zip(axes, size, strict=True)}, "spacing": 10},
        model={name: value * rough for name, value in ROCK.items()},
        time={"steps": 2, "dispersion": '"keep"'},
        sources=[{"at": middle, "wavelet": "ricker(10)", "pressure": 1}],
        receivers=[middle],
    )
    # A child's peak starts from its parent's, so a small process stands between, and the compiler is left out.
    command = [PROGRAM, "run", script, "--backend", "tcc", "--no-pictures", "--quiet", "--out", ws.folder / "out"]
    watcher = "import resource as r, subprocess as s, sys; s.check_call(sys.argv[1:]); print(r.getrusage(-1).ru_maxrss)"
    peak = 1024 * int(subprocess.check_output([sys.executable, "-c", watcher, *command]))
    added = 24 if varying else 16  # a supergrid layer is widened
    cells = np.prod([n + added for n in size])
    in_layers = sum(cells * added / (n + added) for n in size) * 2 * len(size)
    assert 0.8 * 4 * arrays * cells < peak < 1.15 * 4 * (arrays * cells + in_layers) + 50e6


FIELDS = 'local v, s, w, q = field("v", "x"), field("s"), field("w", "z"), field("q")\n'


@pytest.mark.parametrize(
    ("statements", "words"),
    [
        ("Dt[s] = Dx(v)\nDt[v] = Dz(s)", ["v lies at (x+1/2, z)", "its Dz needs s at", "interpolate()"]),
        ("Dt[s] = Dx(v)\nDt[v] = s", ["it needs s at (x+1/2, z), but s lies at (x, z)"]),
        ("Dt[s] = Dx(v)\nDt[v] = Dxx(s)", ["its Dxx needs s at"]),
        ("Dt[s] = Dx(v)\nobservable('o', v + w)", ["o lies at (x+1/2, z)", "w lies at (x, z+1/2)"]),
        ("\nDt[s] = Dxx(s)", ["no leapfrog grouping", "they are one field", "Next[s]"]),
        ("Dt[s] = Dx(v)  Dt[v] = Dx(q)\nDt[q] = Dx(v) + s * q", ["must be linear", "Next"]),
        ("Dt[s] = Dx(v)  Dt[v] = Dx(s)\nDt[q] = Dx(v) + s{ x = 1 }", ["at another position", "Next"]),
        ("\nDtt[s] = Dxx(s) - Dt[s]^2", ["linear in the rates"]),
        ("\nDtt[s] = Dxx(Dt[s])", ["at one position"]),
    ],
)
def test_equations_that_cannot_be_stepped_name_their_line(ws, statements, words):
    form = "Dtt" if "Dtt" in statements else "Dt"
    others = " ".join(f"{form}[{name}] = 0" for name in "vswq" if f"{form}[{name}] =" not in statements)
    body = f"local mine = equations(function() {FIELDS}{statements}\n{others} end)"
    message = ws.refusal(ws.script(body, **BARE, equations="mine", final=names("s")))
    assert "case.lua:3: " in message and all(word in message for word in words), message


ENORMOUS = {
    "a long sum": "for k = 1, 900 do e = e + sin(k * u) / (k + m) end",
    "a wide tree": "local function tree(a, b) local c = (a + b) // 2"
    " return a == b and u{ x = a % 9 - 4 } * u * (1 / a) or tree(a, c) + tree(c + 1, b) end  e = tree(1, 10000)",
    "shared halves": "for k = 1, 600 do e = 0.25 * e + 0.25 * (e + u) end",
    "shared products": "local f = m  for k = 1, 600 do f = f * f / f end  e = f * u",
    "shared choices": "for k = 1, 300 do e = where(lt(m, 1 + 1 / k), e, 0.5 * e + u{ x = 1 }) end",
    "too deep": "for k = 1, 1990 do e = sin(e) end",
    "nested derivatives": "for k = 1, 60 do e = 5 * Dx(m * e) end",
    "too many derivatives": "for k = 1, 900 do e = Dx(e) end",
    "nested means": "local f = m  for k = 1, 200 do f = harmonic(Dx(f) + f) end  e = f * Dx(f * Dx(u))",
    "many coefficients": "local function tree(a, b) local c = (a + b) // 2"
    " return a == b and sin(a * m) * sin(a * u) or tree(a, c) + tree(c + 1, b) end  e = tree(1, 5000)",
}


@pytest.mark.parametrize("form", ["Next", "Dtt"])
@pytest.mark.parametrize("case", ENORMOUS)
def test_enormous_equations_run_or_are_refused(ws, case, form):
    body = f"""local u, m = field("u"), material("m")  local e = u  {ENORMOUS[case]}
        {form}[u] = 1e-3 * e  observable("o", e)"""
    script = ws.script(
        **{**BARE, "model": {"m": "function(x) return 1 + x / 1e4 end"}, "receivers": [[50]], "record": names("o")},
        equations=f"equations(function() {body} end)",
        grid={"nx": 12, "spacing": 10},
        initial={"u": "function(x) return 1 + math.sin(x) end"},
        time={"steps": 2, "dt": 0.001},
    )

    def limit_work():
        resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
        resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))

    def run(backend):
        command = [PROGRAM, "run", script, "--backend", backend, "--no-pictures", "--out", ws.folder / backend]
        return subprocess.run(command, capture_output=True, text=True, preexec_fn=limit_work, check=False)

    done = run("tcc")
    if done.returncode == 2:
        assert "limit" in done.stderr or "nested" in done.stderr, done.stderr
        return
    assert done.returncode == 0 and run("reference").returncode == 0, done.stderr
    got, wanted = (np.load(ws.folder / backend / "o.npy") for backend in ("tcc", "reference"))
    assert wanted.any() and np.array_equal(got, wanted)


@pytest.mark.parametrize("time", [{"duration": 0.6}, {"duration": 0.6, "dt": 0.001}])
@pytest.mark.parametrize("command", ["run", "check"])
def test_a_wrong_sign_is_named(ws, command, time):
    body = """local vx, vz, p = field("vx", "x"), field("vz", "z"), field("p")
        Dt[vx] = -Dx(p)  Dt[vz] = Dz(p)  Dt[p] = -1500^2 * (Dx(vx) + Dz(vz))"""
    script = ws.script(
        **BARE, equations=f"equations(function() {body} end)", initial={"p": 1}, final=names("p"), time=time
    )
    message = ws.refusal(script, command=command)
    assert "wrong sign" in message and "along z" in message and "smaller dt" not in message


def test_the_memory_of_traces_follows_the_samples_and_not_the_steps(ws):
    script = ws.script(
        grid={"nx": 12, "nz": 12, "spacing": 10},
        boundary={"all": "sponge(3)"},
        time={"steps": 40000, "dt": 0.001, "sample": 0.2},
        sources=[{"at": [57, 23], "wavelet": "ricker(0.5)", "pressure": 1}],
        receivers="line({ 20, 53 }, { 100, 57 }, 500)",
    )
    command = [
        PROGRAM,
        "run",
        script,
        "--backend",
        "tcc",
        "--threads",
        "1",
        "--no-pictures",
        "--out",
        ws.folder / "out",
    ]
    probe = "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
    probe += "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    done = subprocess.run([sys.executable, "-c", probe, *command], capture_output=True, text=True, check=True)
    assert int(done.stdout) * 1024 < 0.7 * 40000 * 500 * 4
