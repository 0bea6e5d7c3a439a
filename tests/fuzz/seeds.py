"""Writes the sound inputs that the fuzzers start from. Usage: seeds.py PROGRAM FOLDER"""

import io
import json
import struct
import subprocess
import sys
import tempfile
import zlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
LINE = ROOT / "tests/fixtures/line.lua"
VALUES = np.arange(12.0).reshape(3, 4) + 1500


def call(*words: object) -> None:
    subprocess.run([sys.argv[1], *map(str, words)], check=True, stderr=subprocess.DEVNULL)


def arrays(_: Path) -> Iterator[bytes]:
    for dtype in "<f4", ">f8", "<f2", "<i2", "|u1", "|b1":
        for values in VALUES, np.asfortranarray(VALUES.reshape(2, 3, 2)), VALUES.reshape(6, 2), VALUES.ravel():
            stream = io.BytesIO()
            np.save(stream, values.astype(dtype))
            yield stream.getvalue()
        yield VALUES.astype(dtype).tobytes()
    header = b'n1=4 d1=0.01 o1=0 unit1="km" label2=x n2=3 d2=10 '
    yield header + b'in="values" data_format=native_float\n'
    yield header + b"data_format=xdr_short in=stdin\f\f\4" + VALUES.astype(">i2").tobytes()
    yield b"n1=2 n2=2 n3=2 label3=y label2=x d1=30 d2=20 d3=10 data_format=ascii_float\f\f\4 1 2 3 4\n5 6 7 8e1"


def segy(_: Path) -> Iterator[bytes]:
    for order in "<>":
        for code, dtype in (5, "f4"), (1, "u4"), (3, "i2"):
            binary = bytearray(400)
            struct.pack_into(order + "HHHHH", binary, 16, 2000, 0, 4, 0, code)
            traces = b""
            for k, samples in enumerate(VALUES):
                header = bytearray(240)
                struct.pack_into(order + "iiii", header, 0, k + 1, k + 1, 1 + k // 2, k + 1)
                struct.pack_into(order + "hhiiii", header, 68, -10, -10, 100 * (k // 2), 0, 50 * k + 10, 0)
                struct.pack_into(order + "HH", header, 114, 4, 2000)
                traces += header + samples.astype(order + dtype).tobytes()
            yield traces
            yield bytes(binary) + traces
            binary[300] = 2
            yield bytes(binary) + traces
            struct.pack_into(order + "h", binary, 304, -1)
            yield bytes(binary) + b"((SEG: EndText))".ljust(3200) + traces
        keywords = b"".join(
            struct.pack(order + "H", len(text) + 2) + text
            for text in (b"SAMPLE_INTERVAL 0.002\0", b"RECEIVER_LOCATION 3 4 -5\0", b"UNITS FEET\0", b"DELAY -0.01\0")
        )
        for code in range(1, 6):
            start = struct.pack(order + "HHHHB23xII", 0x3A55, 1, 8, 2, 1, 40, 104 + len(keywords))
            yield start + 2 * (
                struct.pack(order + "HHIIB19x", 0x4422, 32 + len(keywords), 32, 4, code) + keywords + bytes(range(32))
            )


def tables(_: Path) -> Iterator[bytes]:
    for text in (
        "Line 7\nShot;Easting (km);Depth (m)\n1;0,8;460\n1;0,82;460,5\n2;1,5;470\n",
        "# time_ms, value\n0, 1.0D+03\n2, -2.5\n4, 1e-3 ! late\n",
        "2\n100.0 0 40.0 0 5 1\n200.0 0 40.0 0 5 1\n",
        '"id"\t"x"\t"y"\t"z"\r\n\tm\tm\tft\r\n"A"\t1,234.5\t2\t3\r\n"B"\t4\t5\t6\r\n',
        "# shape 3 2 4\n" + "1 2 3 4\n" * 6,
        "| east | depth |\n|---|---|\n| 1\u00a0000 | \u22122 |\n",
        "0,5\n0,05\n1\n",
    ):
        yield text.encode()
        yield text.encode("utf-16")


def folders(work: Path) -> Iterator[bytes]:
    call("run", LINE, "shots=2", "--out", work / "two", "--backend", "reference", "--no-pictures")
    report = json.loads((work / "two/run.json").read_text())
    entry = report["arrays"]["u.npy"] = report["arrays"].pop("p.npy")
    for axis, size in zip(entry["axes"], (2, 3, 4), strict=True):
        axis["size"] = size
    report["problem"] = "123456789abcdef0"
    brief = {key: report[key] for key in ("format", "problem", "shots", "sample", "arrays", "files")}
    for kept in report, brief, {"format": 1, "problem": report["problem"], "shots": 1}:
        yield json.dumps(kept).encode()
        yield json.dumps(kept).encode() + b"\n"
    title = (work / "emitted/.emitted").read_text().splitlines()[0]
    yield f"{title}\n{zlib.crc32(b'old'):08x} old.c\n{zlib.crc32(b'new'):08x} new.c\n".encode()


def state(work: Path) -> Iterator[bytes]:
    flags = "--backend", "reference", "--threads", 1, "--no-pictures"
    call("run", LINE, "steps=20", "--save-state", "--out", work / "half", *flags)
    call("run", LINE, "vp=2100", "--out", work / "observed", *flags)
    call("invert", LINE, "--observed", work / "observed", "--iterations", 2, "--out", work / "search", *flags)
    for path in work / "half/state_0.bin", work / "search/iterations/checkpoint.bin":
        yield path.read_bytes()
    for path in sorted((work / "emitted/inputs").iterdir()):
        yield path.read_bytes()


def flags(_: Path) -> Iterator[bytes]:
    for line in (
        "run a.lua order=4 --out=here --quiet --schedule wavefront:steps=8,z=512 -- -x",
        "tune a.lua --schedule stream:steps=3,lanes=2,early=1,x=64 --budget 2",
        "emit a.lua --schedule sweep:y=8,z=16,band=128 --target cuda",
        "convert a b --shape 2,2,3,4 --shot 1 --snapshot 0 --spacing 10,20 --origin=-5 --scale 1e3",
        "plot a --shape 6x4 --type float64 --byte-order big --interval 0.002 --transpose --from raw",
        "gradient a.lua number=2e3 flag=no text=word --memory 1.5MiB --by c,initial_u --every 2 --compressed",
        "gradient a.lua --memory=200000 --misfit l2 --schedule plain:batch=1",
    ):
        yield line.replace(" ", "\n").encode()


def scripts(_: Path) -> Iterator[bytes]:
    yield LINE.read_bytes()
    yield LINE.read_text().encode("utf-16")
    declarations = 'local u, v, w, c = field("u"), field("v", "x"), field("w", "z"), material("c", { min = 0 })'
    for statements, keys in (
        ('Dt[v] = c*Dx(u) Dt[w] = harmonic(c)*Dz(u) - w Dt[u] = Dx(v) + Dz(w) traction("z", {u})', 'top = "free"'),
        (
            "Dtt[u] = c^2*(Dxx(u) + Dz(c*Dz(u))) - Dt[u] + interpolate(v) Dtt[v] = 0 Dtt[w] = 0",
            "all = sponge(2), left = fixed { u = 1 }",
        ),
        ("Next[u] = where(lt(u, c), u{ x = -1 }, max(sin(u), dx*dt)) Next[v] = v Next[w] = w", 'all = "periodic"'),
        ("Dt[v] = Dx(u) Dt[u] = c*Dx(v) + Dz(w) Dt[w] = 0", 'all = absorb(3, { speed = 2 }), bottom = "mirror"'),
    ):
        yield f"""return simulation {{
equations = equations(function() {declarations}
  {statements} observable("o", u*c) source("s", function(a) return {{ [u] = a/c }} end) end),
order = 2, grid = {{ nx = 7, nz = 6, spacing = {{ 1, 2 }}, origin = 0 }}, boundary = {{ {keys} }},
model = {{ c = function(x, z) return 1 + x/9 end }}, initial = {{ u = 1 }}, aperture = {{ x = 4 }},
time = {{ steps = 4, dt = 0.1, sample = 0.2 }}, receivers = line({{ 1, 1 }}, {{ 4, 5.5 }}, 2),
sources = {{ {{ at = {{ 2.5, 3 }}, wavelet = sampled({{ 0, 1, 0 }}, 0.1), s = 1, delay = 0 }} }},
record = {{ "o" }},
snapshots = {{ fields = "u", every = 0.2, stride = 2, window = {{ x = {{ 1, 4 }} }} }} }}""".encode()
    for physics in "elastic", "viscoelastic { reference = 9, mechanisms = 2 }":
        yield f"""return simulation {{ equations = physics.{physics}, weights = "optimised", precision = "float64",
grid = {{ nx = 6, ny = 5, nz = 6, spacing = 10 }}, time = {{ duration = 0.004 }}, final = {{ "vz" }},
model = {{ vp = 3000, vs = 1700, rho = 2200{", qp = 50, qs = 30" * ("visco" in physics)} }},
receivers = fibre({{ {{ 5, 5, 5 }}, {{ 20, 9, 20 }} }}, {{ gauge = 9, spacing = 7 }}), record = "strain",
process = {{ band_pass(2, 9), mute {{ before = {{ {{ 0, 0 }}, {{ 9, 1 }} }} }} }}, map = {{ origin = {{ 1, 2 }} }},
sources = {{ {{ at = {{ 20, 20, 25 }}, wavelet = filtered(ricker(9), low_pass(9)),
moment_rate = {{ xz = 1 }} }} }} }}""".encode()


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        work = Path(scratch)
        call("emit", LINE, "--out", work / "emitted")
        for family in arrays, segy, tables, folders, state, flags, scripts:
            folder = Path(sys.argv[2], family.__name__)
            folder.mkdir(parents=True, exist_ok=True)
            for number, seed in enumerate(family(work)):
                (folder / str(number)).write_bytes(seed)


if __name__ == "__main__":
    main()
