"""Observed data as they come: other samplings and delays, map coordinates, and SEG-2."""

import struct
import warnings

import numpy as np
import obspy
import pytest
import segyio
from driver import misfit, names
from segyio import su
from test_observed import CASE as WITHOUT_SHOTS
from test_observed import SOURCE

CASE = {
    **WITHOUT_SHOTS,
    "shots": f"shots_at({{ {{ 0, 20 }}, {{ 310, 20 }} }}, {SOURCE})",
    "receivers": "line({ 50, 150 }, { 450, 150 }, 5)",
}
MAP = {"origin": [512300, 6783100, 350], "azimuth": 62}


def error_of(ws, observed, energy, **changes):
    """The residuals' size beside the data's, and the run."""
    out = ws.run(ws.script(**{**CASE, **changes}), "--observed", observed, "--by", "vp", command="gradient")
    return np.sqrt(2 * out.report["misfit"] / energy), out


def energy_of(ws, **changes):
    return np.sum(ws.simulate(**{**CASE, **changes})["p"].astype(float) ** 2)


def segy_of(ws, **changes):
    return ws.run(ws.script(**{**CASE, **changes}), "--format", "segy").folder / "p.sgy"


@pytest.mark.parametrize(("sample", "duration"), [(0.004, 0.28), (0.004, 0.5), (0.0015, 0.3), (0.006, 0.6)])
def test_other_samplings_lengths_and_delays_fit_the_true_model(ws, sample, duration):
    """The first shot's recording starts 12 ms late, and the second's 24 ms early."""
    late = [
        {"sources": [{"at": [x, 20], "wavelet": "ricker(15)", "pressure": 1e6, "delay": -start}]}
        for x, start in ((0, 0.012), (310, -0.024))
    ]
    path = segy_of(ws, shots=late, time={"duration": duration, "dt": 0.002, "sample": sample})
    with segyio.open(path, "r+", ignore_geometry=True) as file:
        for k in range(10):
            file.header[k] = {su.delrt: 12 if k < 5 else -24}
    error, out = error_of(ws, path, energy_of(ws))
    assert error < 2e-3 and "they are compared from 0 to" in out.stderr
    assert error_of(ws, path, energy_of(ws), model={"vp": 2020, "rho": 1000})[0] > 0.03


def test_what_cannot_be_aligned_is_refused(ws):
    def refusal(path, **changes):
        return ws.refusal(ws.script(**{**CASE, **changes}), "--observed", path, command="gradient")

    path = segy_of(ws)
    assert "a file holds one quantity" in refusal(path, record=names("p", "vz"))
    with segyio.open(path, "r+", ignore_geometry=True) as file:
        file.header = {su.delrt: 2000}
    assert "share next to nothing" in refusal(path)
    np.save(ws.folder / "bare.npy", np.ones((2, 5, 80)))
    assert "nothing gives their interval" in refusal("bare.npy")


def test_a_line_in_map_coordinates_is_projected(ws):
    path = segy_of(ws, map=MAP)
    with segyio.open(path, ignore_geometry=True) as file:
        last = file.header[9]
        position = np.array([last[su.gx], last[su.gy], last[su.gelev]]) / -last[su.scalco]
    turn = np.radians(62)
    np.testing.assert_allclose(position, [512300 + 450 * np.sin(turn), 6783100 + 450 * np.cos(turn), 200], atol=0.01)
    assert error_of(ws, path, 1, map=MAP)[0] == 0
    assert "the map that places its grid" in ws.refusal(ws.script(**CASE), "--observed", path, command="gradient")
    crossing = ws.script(**CASE, map={**MAP, "azimuth": 28})
    assert "off the line" in ws.refusal(crossing, "--observed", path, command="gradient")

    path = segy_of(ws, map={**MAP, "origin": MAP["origin"][:2]})
    assert error_of(ws, path, 1)[0] == 0
    error, out = error_of(ws, path, energy_of(ws), shots=f"read_survey({ws.lua(path)}, {SOURCE})", receivers=None)
    assert error < 1e-3 and "azimuth = 6" in out.stderr


def test_a_cube_is_rotated(ws):
    (ws.folder / "nodes.csv").write_text("easting,northing,depth\n1030,1960,40\n1070,1990,50\n")
    frame = {"origin": [1000, 2000], "azimuth": 180}
    cube = {
        "grid": {"nx": 9, "ny": 9, "nz": 7, "spacing": 10},
        "boundary": None,
        "map": frame,
        "equations": "physics.scalar",
        "model": {"vp": 2000},
    }
    cube["shots"] = f"shots_at({{ {{ 20, 50, 30 }} }}, {SOURCE})"
    out = ws.run(
        ws.script(**{**CASE, **cube, "receivers": {"file": '"nodes.csv"', "map": frame}}),
        "--format",
        "segy",
        "--backend",
        "tcc",
    )
    np.testing.assert_allclose(out["receivers"][0], [[40, 30, 40], [10, 70, 50]], atol=1e-9)
    with segyio.open(out.folder / "p.sgy", ignore_geometry=True) as file:
        assert [file.header[1][key] // 10000 for key in (su.sx, su.sy, su.gx, su.gy)] == [1050, 1980, 1070, 1990]
    cube["shots"] = f"read_survey({ws.lua(out.folder / 'p.sgy')}, {SOURCE}, {ws.lua({'dimensions': 3, 'map': frame})})"
    script = ws.script(**{**CASE, **cube, "receivers": None})
    assert ws.run(script, "--observed", out.folder, "--backend", "tcc", command="gradient").report["misfit"] < 1e-12


def seg2(traces, code, order="<", **common):
    """A file's bytes, from each trace's stored samples and keywords."""

    def strings(keywords):
        texts = [f"{key} {value}".encode() + b"\0" for key, value in keywords.items()]
        packed = b"".join(struct.pack(order + "H", len(text) + 2) + text for text in texts) + b"\0\0"
        return packed + bytes(-len(packed) % 4)

    head, blocks = strings(common), []
    for values, keywords in traces:
        data = values.astype(order + {1: "i2", 2: "i4", 3: "i2", 4: "f4", 5: "f8"}[code]).tobytes()
        count = len(values) // 5 * 4 if code == 3 else len(values)
        blocks.append(
            struct.pack(order + "HHIIB19x", 0x4422, 32 + len(strings(keywords)), len(data), count, code)
            + strings(keywords)
            + data
        )
    pointers = 32 + 4 * len(traces) + len(head) + np.cumsum([0, *map(len, blocks[:-1])])
    start = struct.pack(order + "HHHH6B18x", 0x3A55, 1, 4 * len(traces), len(traces), 1, 0, 0, 1, 10, 0)
    return start + pointers.astype(order + "u4").tobytes() + head + b"".join(blocks)


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("code", range(1, 6))
def test_seg2_samples_are_those_that_obspy_reads(ws, code, order):
    stored = np.random.default_rng(code).integers(-(2**15), 2**15, (3, 20))
    keywords = {"SAMPLE_INTERVAL": "0.000125", "DESCALING_FACTOR": "0.5", "STACK": 4}
    (ws.folder / "7.dat").write_bytes(seg2([(trace, keywords) for trace in stored], code, order))
    assert ws.call("convert", "7.dat", "7.npy").returncode == 0
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        expected = [trace.data / 8 for trace in obspy.read(ws.folder / "7.dat", "SEG2")]
    assert np.array_equal(np.load(ws.folder / "7.npy"), expected)


def test_a_folder_of_seg2_records_gives_the_survey_and_the_samples(ws):
    traces = ws.simulate(**CASE)["p"]
    (ws.folder / "site").mkdir()
    (ws.folder / "site/notes.txt").write_text("wind from the west")
    for name, x, gather in ("9.dat", 0, traces[0]), ("10.SG2", 310, traces[1]):
        rows = [
            (
                np.pad(trace, (3, 0)),
                {
                    "SAMPLE_INTERVAL": 0.004,
                    "DELAY": -0.012,
                    "SOURCE_LOCATION": f"{x / 0.3048} 0 {-20 / 0.3048}",
                    "RECEIVER_LOCATION": f"{(50 + 100 * k) / 0.3048} 0 {-150 / 0.3048}",
                },
            )
            for k, trace in enumerate(gather)
        ]
        rows[2] = (rows[2][0] + 1e9, {**rows[2][1], "TRACE_TYPE": "DEAD"})
        (ws.folder / "site" / name).write_bytes(seg2(rows[::-1], 4, UNITS="FEET"))
    error, out = error_of(ws, "site", 1, shots=f'read_survey("site", {SOURCE})', receivers=None)
    assert error < 1e-6 and "2 of the survey's 10 traces are dead" in out.stderr
    assert list(out["sources"][:, 0, 0].round()) == [0, 310] and "site/9.dat" in str(out.report["inputs"])
    assert ws.call("convert", "site/10.SG2", "one.sgy").returncode == 0
    assert error_of(ws, "one.sgy", 1)[0] == 0

    whole = (ws.folder / "site/9.dat").read_bytes()
    for damaged, cause in (whole[:-8], "truncated"), (whole.replace(b"FEET", b"RODS"), "no known unit"):
        (ws.folder / "site/9.dat").write_bytes(damaged)
        assert cause in ws.refusal(ws.script(**CASE), "--observed", "site", command="gradient")
    assert "not written" in ws.call("convert", "one.sgy", "one.sg2").stderr


def test_radar_sampling_goes_through_segy(ws):
    radar = {
        "equations": "physics.maxwell",
        "grid": {"nx": 61, "spacing": 0.02},
        "model": {"permittivity": 4},
        "boundary": {"all": "absorb(10)"},
        "time": {"duration": 15e-9, "sample": 0.125e-9},
        "shots": "shots_at({ { 0.2 } }, { wavelet = ricker(250e6), current = 1 })",
        "receivers": [[0.8], [1.1]],
        "record": names("ey"),
    }
    path = ws.run(ws.script(**{**CASE, **radar}), "--format", "segy").folder / "ey.sgy"
    assert struct.unpack_from(">d", path.read_bytes(), 3272)[0] == pytest.approx(0.125e-3, rel=1e-12)
    with segyio.open(path, ignore_geometry=True) as file:
        s = np.pi * 250e6 * (0.125e-9 * np.arange(121) - np.array([[0.6], [0.9]]) * 2 / 299792458 - 6e-9)
        assert misfit(file.trace.raw[:], -376.73 / 4 * (1 - 2 * s**2) * np.exp(-(s**2))) < 0.01
    script = ws.script(**{**CASE, **radar, "time": {"duration": 15e-9}})
    assert ws.run(script, "--observed", path, "--by", "permittivity", command="gradient").report["misfit"] < 1e-4
