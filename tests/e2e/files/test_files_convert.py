"""wavesmith convert, judged by NumPy, segyio and ObsPy."""

import re
import struct
import xml.etree.ElementTree as ET

import numpy as np
import obspy
import pytest
import segyio

VALUES = (np.arange(35 * 70) * 37 % 101).reshape(35, 70)


def convert(ws, source, name="out.npy", *flags):
    done = ws.call("convert", source, name, *flags)
    assert done.returncode == 0, done.stderr
    return np.load(ws.folder / name) if name.endswith(".npy") else ws.folder / name


def refusal(ws, source, name="out.npy", *flags):
    before = set(ws.folder.iterdir())
    done = ws.call("convert", source, name, *flags)
    assert done.returncode == 2, done.stderr
    assert set(ws.folder.iterdir()) == before
    return done.stderr


def saved(ws, array):
    np.save(ws.folder / "in.npy", array)
    return "in.npy"


def segy(ws, words, code, order=">", extended=0, stated=None):
    """A file put together by hand from samples that are already encoded."""
    binary = bytearray(400)
    for at, value in (16, 2000), (20, words.shape[1]), (24, code), (304, extended):
        struct.pack_into(f"{order}H", binary, at, value)
    header = bytearray(240)
    struct.pack_into(f"{order}H", header, 114, stated or words.shape[1])
    traces = b"".join(header + row.astype(row.dtype.newbyteorder(order)).tobytes() for row in words)
    (ws.folder / "in.SGY").write_bytes(b"@" * 3200 + binary + b"@" * 3200 * extended + traces)
    return "in.SGY"


@pytest.mark.parametrize("dtype", ["<f2", ">f2", ">f4", "<f8", ">f8", "g", "i1", ">i2", "<i4", ">i8", "u1", ">u4", "?"])
@pytest.mark.parametrize("order", "CF")
def test_npy_of_any_real_type(ws, dtype, order):
    signed = VALUES - 50 * (np.dtype(dtype).kind != "u")
    array = np.asarray(signed.reshape(5, 7, 2, 35).astype(dtype), order=order)
    np.testing.assert_array_equal(convert(ws, saved(ws, array)), array)


@pytest.mark.parametrize("version", [(2, 0), (3, 0)])
def test_later_npy_versions(ws, version):
    with (ws.folder / "in.npy").open("wb") as file:
        np.lib.format.write_array(file, VALUES, version)
    np.testing.assert_array_equal(convert(ws, "in.npy"), VALUES)


@pytest.mark.parametrize("dtype", ["c8", "U3", [("a", "f4")]])
def test_other_npy_types_are_refused(ws, dtype):
    assert "not real numbers" in refusal(ws, saved(ws, np.zeros(3, dtype)))


@pytest.mark.parametrize(("code", "dtype"), [(2, "i4"), (3, "i2"), (5, "f4"), (6, "f8"), (8, "i1"), (11, "u2")])
@pytest.mark.parametrize("order", "<>")
def test_segy_sample_formats(ws, code, dtype, order):
    words = (VALUES - 50).astype(dtype)
    np.testing.assert_array_equal(convert(ws, segy(ws, words, code, order, extended=2, stated=462)), words)


@pytest.mark.parametrize("order", "<>")
def test_ibm_floats_normalised_or_not(ws, order):
    words = np.array([[0x435DC000, 0x4405DC00, 0x460005DC, 0xC276A000, 0x40000000, 0x3F100000]], "u4")
    assert convert(ws, segy(ws, words, 1, order)).tolist() == [[1500, 1500, 1500, -118.625, 0, 1 / 256]]


def test_more_than_32767_samples_are_read_but_not_written(ws):
    words = np.arange(80000, dtype="f4").reshape(2, -1)
    np.testing.assert_array_equal(convert(ws, segy(ws, words, 5)), words)
    assert "32767" in refusal(ws, "in.SGY", "out.su")


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("samples", [70, 257])  # 257 reads the same in both byte orders
def test_su_in_either_byte_order(ws, order, samples):
    values = np.random.default_rng(1).normal(size=(3, samples)).astype("f4")
    stream = obspy.Stream([obspy.Trace(row, {"delta": 0.004}) for row in values])
    stream.write(ws.folder / "in.su", format="SU", byteorder=order)
    np.testing.assert_array_equal(convert(ws, "in.su"), values)


@pytest.mark.parametrize("name", ["a.sgy", "a.su", "a.rsf", "a.txt", "a.csv", "é $(x).TSV"])
def test_round_trip_keeps_every_bit(ws, name):
    values = (np.random.default_rng(2).normal(size=(6, 50)) * np.logspace(-30, 30, 50)).astype("f4")
    convert(ws, saved(ws, values), name)
    np.testing.assert_array_equal(convert(ws, name).astype("f4"), values)


@pytest.mark.parametrize("shape", [(5, 7, 70), (1, 2450), (2450,)])
def test_text_keeps_the_shape_and_suits_numpy(ws, shape):
    path = convert(ws, saved(ws, VALUES.reshape(shape) / 7), "a.csv")
    np.testing.assert_array_equal(np.loadtxt(path, delimiter=",").ravel(), VALUES.ravel() / 7)
    assert convert(ws, path).shape == shape


def test_raw_options(ws):
    VALUES.astype(">i2").tofile(ws.folder / "a.vp")
    flags = ["--shape", "35,70", "--type", "int16", "--byte-order", "big", "--transpose", "--scale", "0.5"]
    path = convert(ws, "a.vp", "b.bin", *flags, "--to-type", "float64")
    np.testing.assert_array_equal(np.fromfile(path).reshape(70, 35), VALUES.T / 2)


def test_segy_output_has_the_interval(ws):
    path = convert(ws, saved(ws, VALUES), "a.segy", "--interval", "0.00025")
    with segyio.open(path, ignore_geometry=True) as file:
        assert segyio.dt(file) == 250
        assert b"WAVESMITH" in bytes(file.text[0])
        np.testing.assert_array_equal(file.trace.raw[:], VALUES)
    assert "0.25 us" in refusal(ws, "in.npy", "b.su", "--interval", "0.25e-6")
    assert "--interval" in ws.call("convert", "in.npy", "c.sgy").stderr


def test_rsf_with_its_values_elsewhere(ws):
    header = 'n1=3 n2=1\nsfput here:\n n1=70 d1=0.004 unit1=km n2=35 data_format="xdr_int" in="/gone/a b.rsf@"\n'
    (ws.folder / "a.rsf").write_text(header)
    assert "a b.rsf@" in refusal(ws, "a.rsf")
    VALUES.astype(">i4").tofile(ws.folder / "a b.rsf@")
    np.testing.assert_array_equal(convert(ws, "a.rsf"), VALUES)
    assert b"n1=70 d1=4 " in convert(ws, "a.rsf", "b.rsf").read_bytes()


def test_vtk_has_x_fastest(ws):
    cube = VALUES.reshape(10, 7, 35).astype("f4")
    head, body = convert(ws, saved(ws, cube), "a.vti", "--spacing", "1,2,0.5").read_bytes().split(b'"raw">\n_')
    image = ET.fromstring(head + b'"raw"/></VTKFile>')[0]
    assert (image.get("WholeExtent"), image.get("Spacing")) == ("0 9 0 6 0 34", "1 2 0.5")
    assert body.startswith(struct.pack("<Q", cube.nbytes) + cube.T.tobytes())
    legacy = convert(ws, "in.npy", "a.vtk").read_bytes()
    assert re.search(b"DIMENSIONS 10 7 35\n", legacy)
    assert legacy.endswith(cube.T.astype(">f4").tobytes() + b"\n")


@pytest.mark.parametrize("labels", ["z x y", "x y Depth", "y z x"])
def test_rsf_axes_go_by_their_labels(ws, labels):
    cube, order = VALUES.reshape(10, 7, 35).astype("f4"), ["xyz".find(word) % 3 for word in labels.split()]
    cube.transpose(order[::-1]).tofile(ws.folder / "a.rsf@")
    axes = [f"n{k}={cube.shape[order[k - 1]]} label{k}={word}" for k, word in enumerate(labels.split(), 1)]
    (ws.folder / "a.rsf").write_text(" ".join([*axes, "in=a.rsf@"]))
    np.testing.assert_array_equal(convert(ws, "a.rsf"), cube)
    assert b'WholeExtent="0 9 0 6 0 34"' in convert(ws, "a.rsf", "a.vti").read_bytes()
    assert "replace the input" in refusal(ws, "a.rsf", "a.rsf@")


def test_the_input_is_never_replaced(ws):
    assert "replace the input" in refusal(ws, saved(ws, VALUES / 1), "./in.npy", "--scale", "2")
    np.testing.assert_array_equal(np.load(ws.folder / "in.npy"), VALUES)


@pytest.mark.parametrize("flags", ["--byte-order big", "--spacing 5", "--origin 5", "--interval 1", "--ignore-delays"])
def test_flags_that_could_not_act_are_refused(ws, flags):
    assert flags[2:6] in refusal(ws, saved(ws, VALUES), "out.npy", *flags.split())


def test_a_script_is_told_how_many_rows_were_read(ws):
    (ws.folder / "t.csv").write_text("Line 7\nx,z\n1,2\n# 3,4\n5,6\n7,8\n")
    out = ws.run(ws.write('read_points("t.csv") read_array("t.csv")'))
    assert out.stderr.count("t.csv: read 3 rows, and skipped 2 lines") == 2
