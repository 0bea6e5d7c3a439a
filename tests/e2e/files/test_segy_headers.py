"""What the headers of SEG-Y and SU files mean, in files put together byte by byte from the standard."""

import struct

import numpy as np
import pytest
import segyio
from segyio import su

VALUES = np.arange(1000, dtype="f4").reshape(10, 100)  # five traces are as long as a block of text
TEXT = b"((SEG: Endtext))".ljust(3200)


def packed(size, fields, order):
    block = bytearray(size)
    for byte, kind, value in fields:
        struct.pack_into(order + kind, block, byte - 1, value)
    return bytes(block)


def write(ws, revision=0x200, binary=(), before=b"", after=b"", header=lambda k: [], extra=lambda k: b"", **more):
    order, values = more.get("order", ">"), more.get("values", VALUES)
    common = [(3217, "H", 2000), (3221, "H", 100), (3225, "H", 5), (3501, "2s", revision.to_bytes(2, "big"))]
    data = b"@" * 3200 + packed(3600, [*common, *binary], order)[3200:] + before
    for k, row in enumerate(values):
        data += packed(240, [(115, "H", 100), (117, "H", 2000), *header(k)], order) + extra(k)
        data += row.astype(row.dtype.newbyteorder(order)).tobytes()
    (ws.folder / "in.sgy").write_bytes(data + after)


def convert(ws, *words):
    done = ws.call("convert", *words)
    assert done.returncode == 0, done.stderr
    return ws.folder / words[1]


def refusal(ws, *words):
    done = ws.call("convert", *words)
    assert done.returncode == 2, done.stderr
    return done.stderr


def headers(path, *keys):
    """Each key for all traces, with the coordinates' scalar applied to gx."""
    opener, endian = (su.open, "little") if path.suffix == ".su" else (segyio.open, "big")
    with opener(path, ignore_geometry=True, endian=endian) as file:
        rows = [dict(header) for header in file.header]
    for row in rows:
        row[su.gx] *= 1 / -row[su.scalco] if row[su.scalco] < 0 else row[su.scalco] or 1
    return [[row[key] for row in rows] for key in keys]


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize(
    "layout",
    [
        {"revision": 0x201, "binary": [(3509, "H", 2)]},
        {"binary": [(3513, "Q", 10), (3529, "i", 1)], "after": TEXT},
        {"binary": [(3529, "i", 2)], "after": 2 * TEXT},
        {"binary": [(3529, "i", -1)], "after": 2 * TEXT},
        {"binary": [(3529, "i", -1)]},
        {"binary": [(3521, "Q", 3600 + 640)], "before": bytes(640)},
        {"binary": [(3505, "h", -1)], "before": b"@" * 3200 + TEXT},
        {"binary": [(3507, "I", 2)], "extra": lambda k: bytes(480)},
        {"revision": 0x201, "binary": [(3507, "H", 1), (3509, "H", 2)], "extra": lambda k: bytes(240)},
        {"revision": 0x100, "binary": [(3505, "h", 1)], "before": bytes(3200)},
        {"revision": 0, "binary": [(3505, "h", 1)]},
        {"revision": 0, "binary": [(3505, "h", 1)], "before": TEXT},
    ],
)
def test_every_layout_gives_the_same_traces(ws, layout, order):
    write(ws, order=order, **layout)
    assert np.array_equal(np.load(convert(ws, "in.sgy", "out.npy")), VALUES)


@pytest.mark.parametrize(
    ("layout", "words"),
    [
        ({"binary": [(3513, "Q", 10)], "after": TEXT}, "promises 10 traces, but there are 15"),
        ({"binary": [(3513, "Q", 11)]}, "truncated"),
        ({"header": lambda k: [(117, "H", 4000 if k == 3 else 2000)]}, "trace 3 differs"),
        ({"binary": [(3297, "I", 0x02010403)]}, "swapped in pairs"),
    ],
)
def test_inconsistent_files_are_refused(ws, layout, words):
    write(ws, **layout)
    assert words in refusal(ws, "in.sgy", "out.npy")


def test_delays_and_feet_survive_the_way_through_su(ws):
    write(ws, binary=[(3255, "H", 2)], header=lambda k: [(109, "h", 1000 * k), (215, "h", -10), (81, "i", 1000 * k)])
    for path in convert(ws, "in.sgy", "a.su"), convert(ws, "a.su", "b.sgy", "--interval", 0.001):
        delays, x = headers(path, su.delrt, su.gx)
        assert delays == [100 * k for k in range(10)] and x == pytest.approx([304.8 * k for k in range(10)])
    same = convert(ws, "in.sgy", "c.sgy")
    assert same.read_bytes()[3254:3256] == b"\0\2"
    assert headers(same, su.delrt, su.sctrh, su.gx) == [[*range(0, 10000, 1000)], [-10] * 10, [*range(0, 10000, 1000)]]


def test_delays_that_the_output_cannot_hold_are_refused(ws):
    write(ws, header=lambda k: [(109, "h", k), (215, "h", -10)])
    assert "start at different times" in refusal(ws, "in.sgy", "a.rsf")
    assert "first sample at 0.0001 s" in refusal(ws, "in.sgy", "a.su")
    assert np.array_equal(np.load(convert(ws, "in.sgy", "a.npy", "--ignore-delays")), VALUES)
    assert headers(convert(ws, "in.sgy", "a.su", "--ignore-delays"), su.delrt) == [[0] * 10]


def test_an_extra_header_gives_the_exact_positions(ws):
    def extension(k):
        return packed(240, [(33, "d", -7.25), (113, "d", 10.125 + k), (233, "8s", b"SEG00001")], ">")

    write(ws, binary=[(3507, "I", 1)], header=lambda k: [(81, "i", 10 + k)], extra=extension)
    for name in "in.sgy", convert(ws, "in.sgy", "out.sgy").name:
        assert ws.run(ws.write(f'print(table.unpack(read_points("{name}")[3]))')).stdout == "12.125\t7.25\n"


def test_integers_count_in_the_unit_of_their_trace(ws):
    write(ws, binary=[(3225, "H", 3)], header=lambda k: [(169, "h", k)], values=VALUES.astype("i2"))
    for name in "in.sgy", convert(ws, "in.sgy", "out.sgy").name:
        assert np.array_equal(np.load(convert(ws, name, "out.npy")), VALUES / 2.0 ** np.arange(10)[:, None])


def test_a_file_of_unknown_kind_is_raw_only_if_the_user_says_so(ws):
    write(ws)
    (ws.folder / "in.sgy").rename(ws.folder / "line7")
    assert "does not tell its format" in refusal(ws, "line7", "out.npy")
    assert np.array_equal(np.load(convert(ws, "line7", "out.npy", "--from", "segy")), VALUES)
    for flags in ["--from", "raw"], ["--type", "float32"], ["--shape", 2500]:
        assert np.load(convert(ws, "line7", "out.npy", *flags)).shape == (2500,)
