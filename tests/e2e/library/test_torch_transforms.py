"""Second derivatives, torch.func, torch.compile and DDP, where PyTorch is installed."""

import subprocess
import sys

import pytest
from driver import PACKAGE
from test_torch import DEVICE, SAMPLES, SHAPE, near, tiny, torch

if torch is not None:
    import wavesmith
    from wavesmith.torch import simulate

pytestmark = [
    pytest.mark.skipif(torch is None, reason="PyTorch is not installed"),
    pytest.mark.filterwarnings("ignore::UserWarning"),  # speeds of 1 m/s are not plausible
]


def as_function(simulation, names):
    return lambda *values: tuple(simulate(simulation, **dict(zip(names, values, strict=True))).values())


def elastic():
    sides = {"all": wavesmith.absorb(3, speed=1, frequency=0.1), "top": "free", "bottom": wavesmith.sponge(6)}
    tensors = {"vp": near(1, *SHAPE), "vs": near(0.4, *SHAPE), "rho": near(2, *SHAPE), "initial_vz": near(1, *SHAPE)}
    return tiny("elastic", boundary=sides, record=["vz"], final=["vx"]), tensors


def by_shot():
    return tiny(), {"vp": near(1, 2, *SHAPE), "rho": near(2, *SHAPE)}


def hills():
    sides = {"all": wavesmith.absorb(3, speed=1, frequency=0.1), "top": "free"}
    grid = {"nx": SHAPE[0], "nz": 16, "spacing": 1}
    simulation = tiny(
        boundary=sides, grid=grid, topography=wavesmith.Lua("function(x) return 0.2 * x end"), final=["p"]
    )
    return simulation, {"vp": near(1, SHAPE[0], 16), "rho": near(2, SHAPE[0], 16)}


def windows():
    grid, sides = {"nx": 40, "nz": SHAPE[1], "spacing": 1}, {"all": wavesmith.absorb(3, speed=1, frequency=0.1)}
    return tiny(boundary=sides, grid=grid, aperture={"x": 2}, final=["p"]), {
        "vp": near(1, 40, SHAPE[1]),
        "rho": near(2, 40, SHAPE[1]),
    }


@pytest.mark.parametrize("case", [elastic, by_shot, hills, windows])
def test_gradgradcheck(case):
    simulation, tensors = case()
    tensors["wavelets"] = near(1, 2, 2, SAMPLES)
    function, values = as_function(simulation, tensors), tuple(tensors.values())
    close = {"atol": 1e-7, "rtol": 1e-5, "fast_mode": True, "check_undefined_grad": case is by_shot}
    assert torch.autograd.gradcheck(function, values, check_forward_ad=True, **close)
    assert torch.autograd.gradgradcheck(function, values, check_fwd_over_rev=True, **close)


@pytest.fixture
def loss():
    simulation, wavelets = tiny("scalar"), near(1, 2, 2, SAMPLES).detach()
    return lambda vp: simulate(simulation, vp=vp, wavelets=wavelets)["p"].sin().square().sum()


def test_hessian_products_match_differences_of_gradients(loss):
    vp, change = near(1, *SHAPE).detach(), near(1, *SHAPE).detach().cos()
    gradient = torch.func.grad(loss)
    expected = (gradient(vp + 1e-6 * change) - gradient(vp - 1e-6 * change)) / 2e-6
    calls = torch.autograd.functional
    products = (
        calls.hvp(loss, vp, change)[1],
        calls.vhp(loss, vp, change)[1],
        torch.func.jvp(gradient, (vp,), (change,))[1],
    )
    for found in products:
        assert (found - expected).norm() < 1e-7 * expected.norm()
    for slope in calls.jvp(loss, vp, change)[1], torch.func.jvp(loss, (vp,), (change,))[1]:
        assert slope.item() == pytest.approx((gradient(vp) * change).sum().item(), rel=1e-10)


def test_a_newton_step_converges_quadratically():
    simulation, wavelets = tiny("scalar"), near(1, 2, 2, SAMPLES).detach()
    upper = (torch.arange(SHAPE[1], device=DEVICE) < 4).expand(SHAPE)

    def traces(speeds):
        return simulate(simulation, vp=torch.where(upper, speeds[0], speeds[1]), wavelets=wavelets)["p"]

    truth = torch.tensor([1.0, 1.2], dtype=torch.float64, device=DEVICE)
    observed, speeds = traces(truth), truth + 0.01

    def misfit(speeds):
        return (traces(speeds) - observed).square().sum()

    for _ in range(3):
        speeds = speeds - torch.linalg.solve(torch.func.hessian(misfit)(speeds), torch.func.grad(misfit)(speeds))
    assert (speeds - truth).abs().max() < 1e-8


def test_vmap_gives_what_a_loop_gives(loss):
    models = near(1, 3, *SHAPE).detach()
    gradients = torch.stack([torch.func.grad(loss)(vp) for vp in models])
    assert torch.equal(torch.vmap(loss)(models), torch.stack([loss(vp) for vp in models]))
    assert torch.equal(torch.vmap(torch.func.grad(loss))(models), gradients)
    assert torch.equal(
        torch.func.grad(lambda each: torch.vmap(loss, in_dims=2)(each).sum())(models.movedim(0, 2)),
        gradients.movedim(0, 2),
    )


def test_a_third_derivative_raises(loss):
    vp = near(1, *SHAPE)
    (first,) = torch.autograd.grad(loss(vp), vp, create_graph=True)
    (second,) = torch.autograd.grad(first.square().sum(), vp, create_graph=True)
    with pytest.raises(wavesmith.InputError, match="differentiated twice"):
        second.sum().backward()


def test_a_call_inside_torch_compile(loss):
    vp = near(1, *SHAPE)
    expected, found = (torch.autograd.grad(f(vp), vp)[0] for f in (loss, torch.compile(loss, backend="aot_eager")))
    assert expected.any() and torch.allclose(found, expected, rtol=1e-12, atol=0)


@pytest.mark.parametrize("time", [{"duration": 30}, {"steps": 50}, {"duration": 30, "sample": 0.5}])
def test_a_faster_model_is_planned_again_with_the_same_samples(time):
    simulation, vp = tiny("scalar", time=time), near(1, *SHAPE)
    slow = simulate(simulation, vp=vp)["p"]
    before = simulation.report
    fast = simulate(simulation, vp=2 * vp)["p"]
    fast.square().sum().backward()
    assert fast.shape == slow.shape and simulation.report.sample == before.sample and simulation.report.dt < before.dt
    same_samples = {"duration": (before.samples - 1) * before.sample, "sample": before.sample}
    expected = simulate(tiny("scalar", time=same_samples), vp=2 * vp)["p"]
    assert vp.grad.any() and (fast - expected).norm() < 1e-6 * expected.norm()
    given = tiny("scalar")
    simulate(given, vp=vp)
    with pytest.raises(wavesmith.InputError, match="unstable"):
        simulate(given, vp=3 * vp)


def test_wavelets_keep_their_sampling_when_the_step_is_shortened():
    simulation, vp, wavelets = tiny("scalar", time={"steps": 12}), near(1, *SHAPE), near(1, 2, 2, SAMPLES)
    simulate(simulation, vp=vp, wavelets=wavelets)
    sample = simulation.report.sample
    fast, expected = (
        simulate(each, vp=2 * vp, wavelets=wavelets)["p"]
        for each in (simulation, tiny("scalar", time={"duration": 12 * sample, "sample": sample}))
    )
    assert simulation.report.dt < sample and expected.any() and (fast - expected).norm() < 1e-6 * expected.norm()


@pytest.mark.parametrize("shots_first", [False, True])
def test_shared_models_and_those_of_each_shot_have_the_same_samples(shots_first):
    simulation, vp = tiny("scalar", time={"steps": 12}), near(1, *SHAPE)
    models = [vp, 2 * torch.stack([vp, vp])][:: -1 if shots_first else 1]
    simulate(simulation, vp=models[0])
    sample = tiny("scalar", time={"steps": 12}).plan(vp=(1 + shots_first) * vp.detach()).sample
    expected = simulate(tiny("scalar", time={"duration": 12 * sample, "sample": sample}), vp=models[1])["p"]
    assert expected.any() and torch.equal(simulate(simulation, vp=models[1])["p"], expected)


RANKS = """
import sys, torch, wavesmith
from test_torch import SAMPLES, SHAPE, near, tiny
from wavesmith.torch import Propagator, simulate
rank, simulation, wavelets = int(sys.argv[1]), tiny("scalar"), near(1, 2, 2, SAMPLES).detach()
torch.distributed.init_process_group("gloo", init_method="file://" + sys.argv[2], rank=rank, world_size=2)
module = torch.nn.parallel.DistributedDataParallel(Propagator(simulation.shot(rank), vp=near(1, *SHAPE)))
module(wavelets=wavelets[rank:rank + 1, :2 - rank])["p"].square().sum().backward()
vp = near(1, *SHAPE)
simulate(simulation, vp=vp, wavelets=wavelets)["p"].square().sum().backward()
assert (2 * module.module.vp.grad - vp.grad).norm() < 1e-12 * vp.grad.norm()
"""


PLAIN = """
import sys
from test_torch import SHAPE, near, simulate, tiny
simulate(tiny("scalar"), vp=near(1, *SHAPE))["p"].square().sum().backward()
assert "torch._dynamo" not in sys.modules
"""


def test_a_gradient_does_not_wait_for_the_import_of_pytorch_s_compiler(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", ":".join([str(PACKAGE), *sys.path]))
    assert subprocess.run([sys.executable, "-c", PLAIN], timeout=300, check=False).returncode == 0


def test_ranks_share_shots_under_ddp(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", ":".join([str(PACKAGE), *sys.path]))
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    ranks = [subprocess.Popen([sys.executable, "-c", RANKS, str(rank), tmp_path / "store"]) for rank in range(2)]
    assert [rank.wait(timeout=300) for rank in ranks] == [0, 0]
