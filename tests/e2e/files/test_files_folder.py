"""The folder that a run writes: its formats, and what is left of it when a run goes wrong."""

import json
import resource
import shutil
import signal
import subprocess
import time
import xml.etree.ElementTree as ET
import zlib
from itertools import count

import numpy as np
import obspy
import pytest
import segyio
from driver import BACKEND, PROGRAM, ROCK, ROOT, names

SPREADS = [[[301.5, 88.8], [90, 220], [10.25, 0]], [[50, 60]], [[70, 80], [90.125, 100]]]


def shots(spreads):
    return [
        {"sources": [{"at": [100.5 + k, 140], "wavelet": "ricker(15, 0.08)", "force": [0, 1]}], "receivers": spread}
        for k, spread in enumerate(spreads)
    ]


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def command(script, *words):
    return [PROGRAM, "run", script, "--backend", BACKEND, *words]


def test_short_shots_are_padded(ws):
    out = ws.simulate(shots=shots(SPREADS))
    assert np.abs(out["vz"]).any(axis=2).tolist() == [[True] * 3, [True, False, False], [True, True, False]]
    np.testing.assert_array_equal(out["receivers"][2], [*SPREADS[2], [np.nan] * 2])
    assert out["sources"].tolist() == [[[100.5 + k, 140]] for k in range(3)]


@pytest.mark.parametrize(("format_", "name"), [("segy", "vz.sgy"), ("su", "vz.su")])
def test_other_readers_find_the_traces_and_the_geometry(ws, format_, name):
    script = ws.script(shots=shots(SPREADS))
    plain = ws.run(script)
    live = ~np.isnan(plain["receivers"][..., 0])
    path = ws.run(script, "--format", format_, pictures=True).folder / name
    opener, endian = (segyio.su.open, "little") if format_ == "su" else (segyio.open, "big")
    with opener(path, ignore_geometry=True, endian=endian) as file:
        np.testing.assert_array_equal(file.trace.raw[:], plain["vz"][live])
        su = segyio.su
        header = {key: file.attributes(key)[:] for key in (su.fldr, su.sx, su.sdepth, su.gx, su.gelev, su.scalco)}
    assert header[su.fldr].tolist() == [1, 1, 1, 2, 3, 3]
    unit = -header[su.scalco]
    np.testing.assert_array_equal(np.c_[header[su.gx] / unit, -header[su.gelev] / unit], plain["receivers"][live])
    assert (header[su.sx][-1] / unit[-1], header[su.sdepth][-1] / unit[-1]) == (102.5, 140)
    stream = obspy.read(path, format=format_.upper())
    assert stream[3].stats.delta == 0.001
    np.testing.assert_array_equal(stream[3].data, plain["vz"][1, 0])

    # Converting afterwards gives the same traces and headers, and the survey can be read back.
    assert ws.call("convert", plain.folder / "vz.npy", name).returncode == 0
    start = 3600 * (format_ == "segy")
    assert (ws.folder / name).read_bytes()[start:] == path.read_bytes()[start:]
    listing = f'local _, by_shot = read_points("{name}") print(#by_shot, table.unpack(by_shot[3][2]))'
    assert [float(word) for word in ws.run(ws.write(listing)).stdout.split()] == [3, 90.125, 100]


@pytest.mark.parametrize(
    ("times", "cause"), [({"steps": 40000, "dt": 1e-3}, "40001"), ({"steps": 9, "dt": 1505e-7}, "150.5")]
)
def test_what_segy_cannot_hold_is_refused_before_the_run(ws, times, cause):
    assert cause in ws.refusal(ws.script(time=times), "--format", "segy")
    assert not (ws.folder / "out").exists()


def test_a_silent_record_draws_a_warning(ws):
    late = {"at": [150, 140], "wavelet": "ricker(15)", "force": [0, 1], "delay": 100}
    assert "every recorded sample is 0" in ws.simulate(sources=[late]).stderr
    assert "warning" not in ws.simulate(shots=[{}, {"sources": [late]}]).stderr


def test_run_json_can_repeat_the_run(ws):
    model = ws.folder / 'a "b"\\.npy'
    np.save(model, np.full((41, 31), 3000, "f4"))
    report = ws.run(ws.script(model={**ROCK, "vp": model}, order='option("order", 4)'), "order=6").report
    assert report["options"] == {"order": "6"}
    data = model.read_bytes()
    assert {"path": str(model), "bytes": len(data), "crc32": f"{zlib.crc32(data):08x}"} in report["inputs"]
    assert report["seconds"]["total"] >= report["seconds"]["stepping"]


def test_run_json_lists_all_that_the_script_read_and_marks_what_changed(ws):
    (ws.folder / "vp.rsf").write_text("n1=31 n2=41 in=values")
    np.full((41, 31), 3000, "f4").tofile(ws.folder / "values")
    for name, text in {"module.lua": "return 1732", "part.lua": "return 2200", "order": "2", "steps": "9"}.items():
        (ws.folder / name).write_text(text)
    script = ws.script(
        'io.open("written", "w"):close()',
        model={"vp": '"vp.rsf"', "vs": '(require("module"))', "rho": 'dofile("part.lua")'},
        order='io.open("order"):read("n")',
        time={"steps": 'io.lines("steps", "n")()', "dt": 0.001},
        initial={"sxx": 'function(x, z) return x + z == 0 and os.execute("sleep 0.02; echo 4 >order") and 1 or 0 end'},
    )
    inputs = {entry["path"].split("/")[-1]: "changed_during_run" in entry for entry in ws.run(script).report["inputs"]}
    unchanged = dict.fromkeys(["case.lua", "vp.rsf", "values", "module.lua", "part.lua", "steps"], False)
    assert inputs == {**unchanged, "order": True}


@pytest.mark.parametrize(("name", "stem"), [("../x", "%2E.%2Fx"), ('*/ "<&', "%2A%2F%20%22%3C%26"), ("σ", "σ")])
def test_names_stay_inside_the_folder_and_out_of_the_syntax(ws, name, stem):
    quoted = json.dumps(name, ensure_ascii=False)
    script = ws.script(
        equations=f"equations(function() local u = field({quoted}); Dtt[u] = 1e6 * (Dxx(u) + Dzz(u)) end)",
        model=None,
        boundary=None,
        sources=[{"at": [150, 140], "wavelet": "ricker(15, 0.08)", "into": f"{{ [{quoted}] = 1 }}"}],
        record=[quoted],
        snapshots={"fields": [quoted], "every": 0.05, "vtk": True, "stride": 2},
    )
    out = ws.run(script, pictures=True)
    assert set(ws.folder.iterdir()) == {script, out.folder}
    assert out.report["arrays"][f"{stem}.npy"]["name"] == name
    assert sorted([*out.report["files"], "run.json"]) == sorted(contents(out.folder))
    last = ET.parse(out.folder / f"snapshots_{stem}_0.pvd").getroot()[0][-1]
    assert last.get("timestep") == "0.15"
    head, body = (out.folder / last.attrib["file"]).read_bytes().split(b'"raw">\n_')
    tree = ET.fromstring(head + b'"raw"/></VTKFile>')
    assert (tree[0].get("Spacing"), next(tree.iter("DataArray")).get("Name")) == ("20 1 20", name)
    assert body[8:].startswith(out[f"snapshots_{stem}"][0, -1].T.tobytes())


def test_a_name_that_would_replace_another_file_is_refused(ws):
    equations = 'equations(function() local u = field("sources"); Next[u] = u end)'
    script = ws.script(equations=equations, model=None, boundary=None, sources=None, record=names("sources"))
    assert "sources.npy" in ws.refusal(script)


def test_a_new_run_replaces_all_of_the_old_one_and_nothing_else(ws):
    folder = ws.run(ws.script(record=names("vx"), final=names("vx")), pictures=True).folder
    (folder / "notes.npy").write_text("mine")
    ws.run(ws.script(), "--out", folder)
    assert sorted(path.name for path in folder.iterdir()) == [
        "notes.npy",
        "receivers.npy",
        "run.json",
        "sources.npy",
        "vz.npy",
    ]


def test_a_full_disk_leaves_earlier_results(ws):
    folder = ws.run(ws.script()).folder
    before = contents(folder)
    script = ws.script(snapshots={"fields": names("vx", "vz"), "every": 0.001})
    done = subprocess.run(
        command(script, "--out", folder),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, 500_000)),
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 1
    assert "cannot write" in done.stderr
    assert contents(folder) == before
    assert not (folder / "unfinished").exists()


@pytest.mark.parametrize(("stop", "format_"), [(signal.SIGKILL, "npy"), (signal.SIGINT, "segy")])
def test_an_interrupted_run_resumes_to_the_same_bytes(ws, stop, format_):
    folder = ws.run(ws.script()).folder
    before = contents(folder)
    survey = {"shots": shots(SPREADS * 50), "time": {"steps": 600, "dt": 0.001}, "final": names("vx")}
    flags = ["--out", folder, "--format", format_, "--no-pictures"]
    vp = np.full((41, 31), 3000, "f4")
    script = ws.script(model={**ROCK, "vp": vp}, **survey)
    with subprocess.Popen(command(script, *flags), stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and not (folder / "unfinished/progress").exists():
            time.sleep(0.001)
        process.send_signal(signal.SIGSTOP)
        rival = ws.call("run", script, "--backend", BACKEND, *flags)
        process.send_signal(stop)
        process.send_signal(signal.SIGCONT)
    assert "another run" in rival.stderr
    assert process.returncode != 0
    assert contents(folder) == before

    other = vp.copy()
    other[20, 20] = 2999
    assert "different problem" in ws.refusal(ws.script(model={**ROCK, "vp": other}, **survey), *flags, "--resume")
    script = ws.script(model={**ROCK, "vp": vp}, **survey)
    ws.run(script, *flags, "--resume")
    resumed, whole = contents(folder), contents(ws.run(script, "--format", format_).folder)
    assert 0 < json.loads(resumed.pop("run.json"))["resumed_shots"] < 150
    del whole["run.json"]
    assert resumed == whole
    assert "150 of 150" in ws.run(script, *flags, "--resume").stderr


def test_a_run_killed_while_publishing_is_completed_by_the_next(ws):
    folder = ws.run(ws.script(record=names("vx", "p"))).folder
    (folder / "unfinished").mkdir()
    (folder / "run.json").rename(folder / "unfinished/ready")
    (folder / "p.npy").rename(folder / "unfinished/p.npy.part")
    ws.run(ws.script(), "--out", folder)
    assert sorted(path.name for path in folder.iterdir()) == ["receivers.npy", "run.json", "sources.npy", "vz.npy"]


@pytest.mark.parametrize(
    "fault", ["/^rename:signal=KILL", "/^unlink:signal=KILL", "write:error=ENOSPC", "fdatasync:error=EIO"]
)
def test_a_fault_at_any_call_leaves_one_whole_run_or_no_run_json(ws, fault):
    if not shutil.which("strace") or subprocess.run(["strace", "-o", "/dev/null", "true"], check=False).returncode:
        pytest.skip("needs strace, and leave to trace")

    def arrays(folder):
        return {name: content for name, content in contents(folder).items() if name != "run.json"}

    words = [ROOT / "tests/fixtures/line.lua", "shots=2", "--backend", "reference", "--threads", "1", "--no-pictures"]
    old, new = ws.run(*words, "vp=2100", "--save-state").folder, ws.run(*words).folder
    for call in count(1):
        folder = shutil.copytree(old, ws.folder / f"fault{call}")
        tracer = ["strace", "-o", ws.folder / "calls", f"--inject={fault}:when={call}"]
        done = subprocess.run([*tracer, PROGRAM, "run", *words, "--out", folder], capture_output=True, check=False)
        if done.returncode == 0 and "(INJECTED)" not in (ws.folder / "calls").read_text():
            break
        assert done.returncode != 0 or arrays(folder) == arrays(new)  # a message may be lost, but no result
        assert not (folder / "run.json").exists() or arrays(folder) in (arrays(old), arrays(new))
        ws.run(*words, "--out", folder, *["--resume"] * (folder / "unfinished/progress").exists())
        assert arrays(folder) == arrays(new)
    assert call > 3 and arrays(folder) == arrays(new)
