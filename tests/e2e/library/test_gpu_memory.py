"""Arrays that the caller keeps on the GPU: on the shim, or with BACKEND=cuda on a real one."""

import ctypes
import os
import sys

import numpy as np
import pytest
from driver import BACKEND, PACKAGE, PROGRAM

ON_SHIM = BACKEND != "cuda"
if ON_SHIM:
    os.environ["WAVESMITH_NVRTC"] = str(PROGRAM.parent / "shim/libcuda.so.1")
    ctypes.CDLL(os.environ["WAVESMITH_NVRTC"])
sys.path.insert(0, str(PACKAGE))
from gpu_arrays import DlpackArray, GpuArray, driver  # noqa: E402

import wavesmith  # noqa: E402
from wavesmith._arrays import dense, describe  # noqa: E402
from wavesmith._library import ffi, texts  # noqa: E402

RANDOM = np.random.default_rng(5)
SHAPE = (61, 53)
ROCK = {"vp": 3000, "vs": 1700, "rho": 2200}


def rough(value, shape=SHAPE, dtype="f4"):
    return (value * (1 + 0.1 * RANDOM.random(shape))).astype(dtype)


def on_gpu(arrays):
    return {name: GpuArray(values) for name, values in arrays.items()}


def elastic(backend, **changes):
    keys = {
        "grid": {"nx": SHAPE[0], "nz": SHAPE[1], "spacing": 10},
        "model": ROCK,
        "boundary": {"all": wavesmith.absorb(4, speed=3300, frequency=15), "top": "free"},
        "time": {"steps": 4, "dt": 0.001},
        "shots": [
            {"sources": [{"at": at, "wavelet": wavesmith.ricker(15, 0), "force": [0.6, 0.8]}]}
            for at in ([153.7, 141.2], [2, 3])
        ],
        "receivers": [[161.5, 138.8], [5, 11]],
        "record": ["vz"],
        "schedule": "sweep" if backend == "cuda" else None,
    }
    return wavesmith.Simulation("elastic", **{"backend": backend, "threads": 1, **keys, **changes})


def downloaded():
    return ctypes.c_size_t.in_dll(driver, "shim_bytes_downloaded").value if ON_SHIM else 0


def assert_same(got, expected, *names):
    for name in names:
        assert expected[name].any() and got[name].tobytes() == expected[name].tobytes(), name


def test_models_and_initial_fields_stay_on_the_gpu():
    sides = {"top": "free", "left": "mirror"}  # a layer may be read back, to see whether waves grow in it
    gpu, host = elastic("cuda", boundary=sides), elastic("reference", boundary=sides)
    for call in range(3):
        arrays = {"vp": rough(3000), "vs": rough(1700, dtype="f8"), "initial_vx": rough(1e-12)}
        rho, before = rough(2200), downloaded()
        got = gpu.run(**on_gpu(arrays), rho=rho if call == 1 else GpuArray(rho))
        assert_same(got, host.run(**arrays, rho=rho), "vz")
        if call:
            assert gpu.report.compile_seconds == 0 and downloaded() - before < rho.nbytes


def test_a_gpu_sees_that_a_contact_has_moved():
    gpu = elastic("cuda", order=2)
    for call, row in enumerate([14, 14, 15]):
        arrays, before = {"vs": rough(1700) * (np.arange(SHAPE[1]) > row)}, downloaded()
        assert_same(gpu.run(**on_gpu(arrays)), elastic("reference", order=2).run(**arrays), "vz")
        assert not ON_SHIM or (downloaded() - before < arrays["vs"].nbytes) == (call == 1)


@pytest.mark.parametrize(
    ("shape", "side", "precision"),
    [((37,), "periodic", "float32"), ((9, 10, 13), "zero", "float64"), ((11, 21), "periodic", "float32")],
)
def test_every_operation_gives_the_hosts_bits(shape, side, precision):
    equations = wavesmith.Lua("""equations(function()
        local u, v, w, a, b, c = field("u", "x"), field("v"), field("w"), material("a"), material("b"), material("c")
        Next[u] = u * (harmonic(a) + exp(-a) * sqrt(abs(b)) + log(a) / c - sin(a) * cos(b) + a^1.3 * dt)
        Next[v] = v * where(lt(a, 1.05) * le(b, 0) + eq(a, b), min(a, b), max(a, 2 * b))
        Next[w] = w * (b * 1e30 * a) + v * (a * 1.12e-38)
    end)""")
    keys = {
        "grid": {"spacing": 1},
        "model": {"c": 3},
        "initial": {"u": np.ones(shape), "v": 1e30, "w": 1},
        "boundary": {"all": side},
        "time": {"steps": 1, "dt": 0.3},
        "final": ["u", "v", "w"],
        "precision": precision,
    }
    gpu = wavesmith.Simulation(equations, backend="cuda", schedule="sweep", **keys)
    model = {"a": rough(1, shape), "b": rough(1, shape) - np.float32(1.05)}
    gpu.plan(**on_gpu(model))
    model["b"].flat[::3] = 3e-41  # a denormal
    expected = wavesmith.Simulation(equations, backend="reference", **keys).run(**model)
    assert_same(gpu.run(**on_gpu(model)), expected, "final_u", "final_v", "final_w")


@pytest.mark.filterwarnings("ignore:rho = ")
def test_a_bad_model_is_refused_as_on_the_host():
    gpu, host = elastic("cuda"), elastic("reference")
    good = {name: rough(value) for name, value in ROCK.items()} | {"initial_vx": rough(1e-12)}
    gpu.plan(**on_gpu(good))
    host.plan(**good)
    for name, cells, value in (
        ("vp", np.s_[60, 52], np.nan),
        ("rho", np.s_[0, 0], -1),
        ("vs", np.s_[7, 8], 5000),
        ("vp", np.s_[20:30, 45:], 7000),
        ("rho", np.s_[:], 1e-44),
        ("initial_vx", np.s_[3, 4], np.inf),
    ):
        bad = good | {name: good[name].copy()}
        bad[name][cells] = value
        messages = []
        for simulation, arrays in (gpu, on_gpu(bad)), (host, bad):
            with pytest.raises(wavesmith.InputError) as refusal:
                simulation.run(**arrays)
            messages.append(str(refusal.value))
        assert messages[0] == messages[1]
    assert_same(gpu.run(**on_gpu(good)), host.run(**good), "vz")


def test_wavelets_gradients_and_other_back_ends_take_gpu_arrays():
    arrays = {"vp": rough(3000), "wavelets": rough(1, (2, 1, 5)), "initial_vx": rough(1e-12, dtype="f8")}
    observed = {"vz": np.zeros((2, 2, 5))}
    _, expected = elastic("reference").gradient(list(arrays), observed, **arrays)
    for backend in "cuda", "reference":
        simulation = elastic(backend)
        simulation.gradient(list(arrays), observed, **on_gpu(arrays | {"vp": rough(3000)}))
        assert_same(simulation.gradient(list(arrays), observed, **on_gpu(arrays))[1], expected, *arrays)


def test_states_and_their_cotangents_stay_on_the_gpu():
    def chain(simulation, place, fetch):
        """Two segments forwards and back. The loss is the sum of the second one's traces."""
        handle, seeds, found = simulation._handle, {"vz": np.ones((2, 2, 3), "f4")}, {}
        first = {"vp": place(vp), "segment": (0, 6)}
        for arrays in first, first | {"segment": (6, 9)}, first:
            simulation._bind(arrays | ({"state": found["state"]} if arrays is not first else {}))
            handle.set("by", "vp,state")
            handle.work("run_with_tape", tape := ffi.new("size_t *"))
            if "state" not in found:
                found["state"] = fetch(handle, "state", "f4")
                continue
            lent = [dense(name, values) for name, values in seeds.items()]
            (names, _kept), cotangents = texts([name.encode() for name in seeds]), list(map(describe, lent))
            handle.work("vjp", tape[0], names, ffi.new("wavesmith_array[]", cotangents), 1)
            if arrays is not first:
                seeds = {"state": fetch(handle, "gradient_state", "f8")}
        return found["state"], handle.result("gradient_vp")

    def copy_on_gpu(handle, name, dtype):
        target = GpuArray(np.zeros_like(state, dtype))
        size = state.size * np.dtype(dtype).itemsize
        target.read_into(np.zeros_like(state, dtype))
        before = downloaded()
        handle.call("copy_result", name.encode(), ffi.cast("void *", target.address.value), size, 1)
        assert downloaded() == before
        return target

    vp = rough(3000)
    gpu, host = (elastic(backend, time={"steps": 8, "dt": 0.001}) for backend in ("cuda", "reference"))
    state, expected = chain(host, np.asarray, lambda handle, name, _: handle.result(name))
    on_device, got = chain(gpu, GpuArray, copy_on_gpu)
    on_device.read_into(copied := np.zeros_like(state))
    assert_same({"state": copied, "vp": got}, {"state": state, "vp": expected}, "state", "vp")
    before = downloaded()
    gpu._bind({"vp": GpuArray(vp), "segment": (6, 9), "state": on_device})
    gpu._handle.work("run_with_tape", ffi.new("size_t *"))
    assert downloaded() - before < state.nbytes / 10


def test_results_go_to_the_gpu():
    simulation = elastic("reference")
    expected = simulation.run(vp=GpuArray(rough(3000)))["vz"]
    got = np.zeros_like(expected)
    target = GpuArray(got)

    def copy(address, size):
        simulation._handle.call("copy_result", b"vz", ffi.cast("void *", address), size, 1)

    copy(target.address.value, got.nbytes)
    target.read_into(got)
    assert_same({"vz": got}, {"vz": expected}, "vz")
    with pytest.raises(wavesmith.InputError, match="takes 80 bytes, not 76"):
        copy(target.address.value, 76)
    with pytest.raises(wavesmith.InputError, match="knows no such memory"):
        copy(got.ctypes.data, got.nbytes)


@pytest.mark.parametrize("backend", ["reference", "cuda"])
def test_arrays_pass_by_dlpack(backend):
    vp = rough(3000)

    class OnHost:
        __dlpack__, __dlpack_device__ = vp.__dlpack__, vp.__dlpack_device__

    simulation = elastic(backend)
    vs = GpuArray(rough(1700))
    expected = simulation.run(vp=vp, vs=vs)
    for array in OnHost(), DlpackArray(vp):
        assert_same(simulation.run(vp=array, vs=vs), expected, "vz")
    assert array.awaited_on == vs.__cuda_array_interface__["stream"]
    for values, words in (vp.astype(int), "float32 or float64"), (vp.T, "contiguous"):
        with pytest.raises(wavesmith.InputError, match=words):
            simulation.run(vp=DlpackArray(values))


@pytest.mark.skipif(ON_SHIM, reason="needs a GPU")
@pytest.mark.parametrize("package", ["cupy", "jax.numpy"])
def test_other_packages_pass_their_arrays_by_dlpack(package, monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    vp, simulation = rough(3000), elastic("cuda")
    array = pytest.importorskip(package).asarray(vp)

    class Exported:
        __dlpack__, __dlpack_device__ = array.__dlpack__, array.__dlpack_device__

    expected = simulation.run(vp=GpuArray(vp))
    assert_same(simulation.run(vp=Exported()), expected, "vz")


def test_arrays_that_cannot_be_read_are_refused():
    simulation, vp = elastic("cuda"), rough(3000)
    simulation.plan(vp=GpuArray(vp))
    for changes, words in (
        ({"data": (vp.ctypes.data, False)}, "knows no such memory"),
        ({"shape": SHAPE[::-1]}, "53 x 61, but the grid is 61 x 53"),
        ({"strides": (4, 4 * SHAPE[0])}, "contiguous"),
        ({"typestr": "<i4"}, "float32 or float64"),
    ):
        array = GpuArray(vp)
        array.__cuda_array_interface__ |= changes
        with pytest.raises(wavesmith.InputError, match=words):
            simulation.run(vp=array)
