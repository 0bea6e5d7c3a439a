"""Derivatives through the states of a run in segments. With BACKEND=cuda the tensors are on the GPU."""

from functools import partial

import pytest
from segmented import CASES, SPEED, in_segments, simulation, ws
from test_torch import DEVICE, SHAPE, near, tiny, torch

if torch is not None:
    from wavesmith.torch import simulate

pytestmark = [
    pytest.mark.skipif(torch is None, reason="PyTorch is not installed"),
    pytest.mark.filterwarnings("ignore::UserWarning"),
]


def both_ways(own, tensors):
    """Functions of the tensors, which give the results of one run and of segments."""
    with torch.no_grad():
        names = list(simulate(own, **tensors))

    def function(run, *values):
        results = run(**dict(zip(tensors, values, strict=True)))
        assert all(result.device.type == DEVICE for result in results.values())
        return tuple(results[name] for name in names)

    whole = partial(simulate, own)
    return partial(function, whole), partial(function, partial(in_segments, whole, own.report.samples, torch.cat))


def assert_close(got, expected, share):
    assert any(values.any() for values in expected)
    for a, b in zip(got, expected, strict=True):
        assert (a - b).norm() <= share * b.norm()


def loss_of(results):
    return sum((values / values.detach().abs().max().clamp_min(1e-30)).square().sum() for values in results)


@pytest.mark.parametrize("case", [case for case in CASES if case != "supergrid"])
def test_gradients_are_those_of_one_run(case):
    own = simulation(case, every=1)
    dtype = torch.float64 if "precision" in CASES[case] else torch.float32
    tensors = {"vp": torch.tensor(SPEED, dtype=dtype, device=DEVICE, requires_grad=True)}
    if "initial" in CASES[case]:
        tensors["initial_p"] = tensors["vp"].detach().sin().requires_grad_()
    if case == "half steps and long samples":
        tensors["wavelets"] = (torch.arange(152.0, device=DEVICE) / 3).sin().reshape(2, 1, 76).requires_grad_()
    whole, joined = (function(*tensors.values()) for function in both_ways(own, tensors))
    assert all(map(torch.equal, whole, joined))
    got, expected = (torch.autograd.grad(loss_of(results), list(tensors.values())) for results in (joined, whole))
    assert_close(got, expected, 1e-11 if dtype == torch.float64 else 1e-4)


def assert_every_derivative_agrees(own, tensors):
    values = tuple(tensors.values())
    changes = tuple(value.detach().mul(7).sin() for value in values)

    def derivatives(function):
        tangents = torch.func.jvp(function, values, changes)[1]
        gradients = torch.autograd.grad(loss_of(function(*values)), values, create_graph=True)
        return *tangents, *gradients, *torch.autograd.grad(gradients, values, changes)

    expected, got = map(derivatives, both_ways(own, tensors))
    assert_close(got, expected, 1e-9)


@pytest.mark.parametrize("case", ["second order in time", "runge-kutta", "supergrid", "plain stencils"])
def test_so_are_forward_and_second_derivatives(case):
    time = CASES[case].get("time", {"dt": 0.002}) | {"steps": 24, "duration": None}
    own = simulation(case, precision="float64", order=2, time=time, wavelet=ws.gaussian(80))
    assert_every_derivative_agrees(own, {"vp": torch.tensor(SPEED, device=DEVICE, requires_grad=True)})


def test_any_state_can_be_differentiated():
    own, vp = tiny(time={"steps": 12, "dt": 0.25}, record=["vx"]), near(1, *SHAPE)
    state = simulate(own, vp=vp, rho=vp, segment=(0, 6))["state"].detach().requires_grad_()

    def segment(vp, state):
        return tuple(simulate(own, vp=vp, rho=vp.detach() * 0 + 1, segment=(6, 9), state=state).values())

    for tensors in (vp, state), (vp.detach(), state):
        assert torch.autograd.gradcheck(segment, tensors, atol=1e-7, rtol=1e-5, fast_mode=True, check_forward_ad=True)


@pytest.mark.parametrize("reentrant", [False, True])
def test_a_checkpointed_segment_is_run_twice_and_no_more(reentrant, monkeypatch):
    from torch.utils.checkpoint import checkpoint

    from wavesmith._handle import Handle

    own, vp = tiny("scalar", time={"steps": 30, "dt": 0.25}), near(1, *SHAPE)
    (expected,) = torch.autograd.grad(simulate(own, vp=vp)["p"].square().sum(), vp)
    latest, work = [], Handle.work

    def spy(handle, name, *arguments):
        if name == "vjp":
            assert arguments[0] == latest.pop() > 0  # it has the tape of the run just before
        work(handle, name, *arguments)
        if name == "run_with_tape":
            latest.append(arguments[0][0])

    def advance(segment, vp, state):
        results = simulate(own, vp=vp, segment=segment, state=state)
        return results["p"], results["state"]

    monkeypatch.setattr(Handle, "work", spy)
    loss, state = 0, None
    for segment in (0, 10), (10, 21), (21, 31):
        traces, state = checkpoint(advance, segment, vp, state, use_reentrant=reentrant)
        loss = loss + traces.square().sum()
    loss.backward()
    assert_close([vp.grad], [expected], 1e-12)


def test_segments_with_little_memory_and_a_model_for_each_shot():
    vp = torch.tensor(SPEED, device=DEVICE).mul(torch.tensor([[[1]], [[0.9]]], device=DEVICE)).requires_grad_()
    own = simulation("second order in time", precision="float64", memory="300kB")
    own.plan()
    found = []
    for run in partial(in_segments, partial(simulate, own), 100, torch.cat), partial(simulate, own):
        found.append(torch.autograd.grad(run(vp=vp)["p"].square().sum(), vp))
    assert_close(*found, 1e-11)
