"""Pictures of runs and of files, and the dispersion curve."""

import struct
import zlib
from xml.etree import ElementTree

import numpy as np
import pytest
from driver import ROCK, names

RAYLEIGH_SPEED = 1592.4  # of ROCK


def pixels(path):
    """(rows, columns, rgb) of a PNG with a palette and no filters."""
    data, chunks, at = path.read_bytes(), {}, 8
    while at < len(data):
        size, kind = struct.unpack_from(">I4s", data, at)
        chunks[kind] = chunks.get(kind, b"") + data[at + 8 : at + 8 + size]
        at += size + 12
    width, height = struct.unpack_from(">II", chunks[b"IHDR"])
    rows = np.frombuffer(zlib.decompress(chunks[b"IDAT"]), "u1").reshape(height, width + 1)
    assert not rows[:, 0].any()
    return np.frombuffer(chunks[b"PLTE"], "u1").reshape(-1, 3)[rows[:, 1:]].astype(int)


def centre_of(picture, colour):
    rows, columns = np.nonzero((picture == colour).all(axis=2))
    return np.median(columns), np.median(rows)


def plot(ws, *words):
    done = ws.call("plot", *words)
    assert done.returncode == 0, done.stderr


def curve(path):
    return np.loadtxt(path, delimiter=",", skiprows=1, usecols=(0, 1), unpack=True)


def test_x_runs_right_and_z_down(ws):
    values = np.ones((2000, 1000), "f4")
    values[:400, 800:], values[1600:, :200] = 0, 2
    np.save(ws.folder / "a.npy", values)
    plot(ws, "a.npy")
    picture = pixels(ws.folder / "a.png")
    (low_x, low_y), (high_x, high_y) = centre_of(picture, (0x44, 0x01, 0x54)), centre_of(picture, (0xFD, 0xE7, 0x25))
    assert low_x < high_x
    assert (high_x - low_x) / (low_y - high_y) == pytest.approx(2, rel=0.03)


def test_a_model_declared_with_its_sizes_swapped_looks_it(ws):
    """The byte count is the same, so only the picture can tell: flat layers turn into hatching."""
    (1500 + 500 * (np.indices((500, 174))[1] // 30)).astype("f4").tofile(ws.folder / "layers.vp")

    def hatching(nx, nz):
        keys = {"grid": {"nx": nx, "nz": nz, "spacing": 20}, "time": {"steps": 1, "dt": 0.001}}
        out = ws.run(ws.script(model={"vp": '"layers.vp"', "vs": 0, "rho": 1000}, **keys), pictures=True)
        picture = pixels(out.folder / "model.png")
        coloured = np.ptp(picture, axis=2) > 40
        return (np.abs(np.diff(picture, axis=1)).max(axis=2) > 10)[coloured[:, 1:]].mean()

    assert hatching(500, 174) < 0.02 < 0.2 < hatching(174, 500)


@pytest.mark.parametrize("sizes", [{"nx": 41}, {"nx": 41, "nz": 31}, {"nx": 21, "ny": 19, "nz": 23}])
@pytest.mark.parametrize("vp", [2000, "function(x) return 2000 + x end"])
def test_a_run_leaves_pictures(ws, sizes, vp):
    script = ws.script(
        equations="physics.acoustic",
        grid={**sizes, "spacing": 10},
        model={"vp": vp, "rho": 1000},
        time={"steps": 100, "dt": 0.001},
        sources=[{"at": [100] * len(sizes), "wavelet": "ricker(20, 0.05)", "pressure": 1}],
        receivers=f"line({ws.lua([10] * len(sizes))}, {ws.lua([170] * len(sizes))}, {12 * len(sizes)})",
        record=names("p"),
        final=names("p"),
        snapshots={"fields": names("p"), "every": 0.02, "animation": True},
    )
    folder = ws.run(script, pictures=True).folder
    plot(ws, folder, "--out", "again")
    drawn = [*folder.glob("*.png"), *(ws.folder / "again").iterdir()]
    assert sorted(path.stem for path in drawn) == ["final_p"] * 2 + ["gather_p", "model", "p"] + ["snapshots_p"] * 2
    for path in drawn:
        assert (np.ptp(pixels(path), axis=2) > 60).sum() > 500, f"{path.name} has no colour"
    assert (pixels(folder / "model.png") == (0xDC, 0x24, 0x28)).all(axis=2)[45:].any(), "the source is missing"
    film = (folder / "snapshots_p.gif").read_bytes()
    assert film.startswith(b"GIF89a")
    assert film.count(b"\x21\xf9\x04\x00\x19") == 6


@pytest.mark.parametrize("direction", [1, -1])
def test_a_dispersive_wave_is_picked_past_spatial_aliasing(ws, direction):
    def speed(f):
        return 180 + 220 * np.exp(-f / 20)

    f, offsets = np.fft.rfftfreq(2048, 0.001), 10 + 3.0 * np.arange(48)[:, None]
    spectra = (f / 22) ** 2 * np.exp(-((f / 22) ** 2) - 2j * np.pi * f * (0.1 + offsets / speed(f)))
    np.save(ws.folder / "a.npy", np.fft.irfft(spectra)[::direction])
    plot(ws, "a.npy", "--dispersion", "--interval", 0.001, "--spacing", 3)
    frequencies, speeds = curve(ws.folder / "a_dispersion.csv")
    assert frequencies[0] < 13
    assert frequencies[-1] > 45  # a wavelength is two spacings at 36 Hz
    np.testing.assert_allclose(speeds, speed(frequencies), rtol=1e-3)


def test_the_rayleigh_speed_is_picked_from_a_run(ws):
    script = ws.script(
        grid={"nx": 251, "nz": 61, "spacing": 5},
        model=ROCK,
        boundary={"all": "absorb(20)", "top": '"free"'},
        time={"duration": 1, "sample": 0.002},
        sources=[{"at": [100, 0], "wavelet": "ricker(12)", "force": [0, 1]}],
        receivers="line({ 200, 0 }, { 1150, 0 }, 96)",
    )
    for format_, name in ("npy", "vz.npy"), ("segy", "vz.sgy"):
        plot(ws, ws.run(script, "--format", format_).folder / name, "picked.png", "--dispersion")
        frequencies, speeds = curve(ws.folder / "picked.csv")
        assert frequencies[0] < 10
        assert frequencies[-1] > 25
        np.testing.assert_allclose(speeds, RAYLEIGH_SPEED, rtol=0.01)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--dispersion", "--interval"),
        ("--dispersion --interval 0.001", "--spacing"),
        ("--dispersion --interval 0.001 --spacing 2", "all zero"),
        ("--shot 3", "no shot 3"),
        ("--range 1", "two numbers"),
        ("--out a.jpg", ".png"),
        ("--picture-format jpg", "png, svg or pdf"),
        ("--picture-format pdf --out a.svg", "a.svg"),
        ("--picture-size 85", "85mm"),
        ("--picture-size 8,5cm", "85mm"),
        ("--picture-size 9x9x9in", "85mm"),
    ],
)
def test_what_cannot_be_drawn_is_refused(ws, flags, cause):
    np.save(ws.folder / "a.npy", np.zeros((10, 100)))
    done = ws.call("plot", "a.npy", *flags.split())
    assert done.returncode == 2
    assert cause in done.stderr
    assert [path.name for path in ws.folder.iterdir()] == ["a.npy"]


@pytest.mark.parametrize(
    ("name", "size", "mark"),
    [
        ("a.png", "640x480px", struct.pack(">II", 640, 480)),
        ("a.png", "2x1.5in", struct.pack(">II", 600, 450)),
        ("a.png", "2in", b"pHYs" + struct.pack(">I", 11811)),
        ("a.svg", "3x2in", b'width="216pt" height="144pt"'),
        ("a.pdf", "25.4x12.7cm", b"/MediaBox [ 0 0 720 360 ]"),
    ],
)
def test_a_picture_has_the_size_that_is_asked_for(ws, name, size, mark):
    np.save(ws.folder / "a.npy", np.random.default_rng(1).normal(size=(40, 50)))
    plot(ws, "a.npy", "--picture-format", name[2:], "--picture-size", size)
    first = (ws.folder / name).read_bytes()
    assert mark in first and b"CreationDate" not in first
    plot(ws, "a.npy", name, "--picture-size", size)
    assert (ws.folder / name).read_bytes() == first
    (ws.folder / name).write_bytes(first[:50] + b"edited" + first[50:])
    assert "--overwrite" in ws.call("plot", "a.npy", name).stderr


def test_every_command_draws_in_the_format_that_is_asked_for(ws):
    script = ws.script(final=names("vz"), time={"steps": 30})
    for command, *flags in (
        ["run"],
        ["check"],
        ["compare", "--refine", 1],
        ["tune", "--budget", 0.01],
        ["gradient", "--observed", "run"],
    ):
        done = ws.call(
            command,
            script,
            *flags,
            "--out",
            command,
            "--picture-format",
            "svg",
            "--picture-size",
            "5in",
            "--backend",
            "tcc",
        )
        assert done.returncode == 0, done.stderr
        drawn = list((ws.folder / command).glob("*.svg"))
        assert drawn and not list((ws.folder / command).glob("*.png"))
        assert {ElementTree.parse(path).getroot().get("width") for path in drawn} == {"360pt"}


def test_every_flag_acts_or_is_refused(ws):
    np.save(ws.folder / "a.npy", np.random.default_rng(1).normal(size=(8, 50)))
    np.save(ws.folder / "b.npy", np.load(ws.folder / "a.npy")[:2])
    for name in "a.npy", "b.npy":
        for limit in 1, 2:
            done = ws.call("plot", name, f"{limit}.png", "--interval", 0.01, "--range", f"-{limit},{limit}")
            assert done.returncode == 0, done.stderr
        assert (ws.folder / "1.png").read_bytes() != (ws.folder / "2.png").read_bytes()
    for flags, words in [
        ("--origin 5", "needs --spacing"),
        ("--dispersion --range 0,1", "do not go with --dispersion"),
        ("--dispersion --interval 0.01 --spacing 2 --speeds -5,100", "negative"),
    ]:
        done = ws.call("plot", "a.npy", *flags.split())
        assert done.returncode == 2 and words in done.stderr
