"""wavesmith.torch, where PyTorch is installed. With BACKEND=cuda the tensors are on the GPU too."""

import copy
import re
import runpy
import sys
import warnings

import pytest
from driver import BACKEND, PACKAGE, ROOT

try:
    import torch
except ImportError:
    torch = None
else:
    sys.path.insert(0, str(PACKAGE))
    import wavesmith
    from wavesmith.torch import Propagator, simulate

pytestmark = pytest.mark.skipif(torch is None, reason="PyTorch is not installed")
DEVICE = "cuda" if BACKEND == "cuda" else "cpu"
SHAPE, SAMPLES = (9, 8), 13


def tiny(equations="acoustic", **changes):
    """In units that make every value about 1, which is what gradcheck's tolerances assume."""
    source = {"wavelet": wavesmith.ricker(0.1), "pressure": 1}
    keys = {
        "grid": {"nx": SHAPE[0], "nz": SHAPE[1], "spacing": 1},
        "precision": "float64",
        "boundary": {"all": wavesmith.absorb(3, speed=1, frequency=0.1)},
        "time": {"duration": 6, "dt": 0.25, "sample": 0.5},
        "shots": [
            {"sources": [{"at": (3.3, 2.6), **source}, {"at": (6, 5), **source}]},
            {"sources": [{"at": (5.1, 4), **source}], "receivers": [(2, 2)]},
        ],
        "receivers": [(1.5, 6), (7, 3.2)],
        "record": ["p"],
    }
    return wavesmith.Simulation(equations, **{"backend": BACKEND, "threads": 1, **keys, **changes})


def near(value, *shape):
    values = value * (1 + 0.1 * torch.rand(shape, dtype=torch.float64, generator=torch.Generator().manual_seed(1)))
    return values.to(DEVICE).requires_grad_()


def passes_gradcheck(simulation, fast, **tensors):
    def function(*values):
        results = simulate(simulation, **dict(zip(tensors, values, strict=True)))
        assert all(result.abs().max() > 1e-3 and result.device.type == DEVICE for result in results.values())
        return tuple(results.values())

    return torch.autograd.gradcheck(function, tuple(tensors.values()), atol=1e-7, rtol=1e-5, fast_mode=fast)


@pytest.mark.filterwarnings("ignore::UserWarning")  # speeds of 1 m/s are not plausible
class TestGradients:
    def test_every_entry_of_the_jacobian(self):
        tensors = {"vp": near(1, *SHAPE), "initial_p": near(1, *SHAPE), "wavelets": near(1, 2, 2, SAMPLES)}
        assert passes_gradcheck(tiny("scalar"), False, **tensors)

    def test_elastic_with_a_free_surface_and_final_fields(self):
        sides = {"all": wavesmith.absorb(3, speed=1, frequency=0.1), "top": "free", "bottom": wavesmith.sponge(6)}
        simulation = tiny("elastic", boundary=sides, record=["p", "vz"], final=["vx"])
        model = {"vp": near(1, *SHAPE), "vs": near(0.5, *SHAPE), "rho": near(2, *SHAPE)}
        assert passes_gradcheck(simulation, True, **model, initial_vz=near(1, *SHAPE), wavelets=near(1, 2, 2, SAMPLES))

    def test_a_model_for_each_shot(self):
        simulation, vp, rho, wavelets = tiny(), near(1, 2, *SHAPE), near(2, *SHAPE), near(1, 2, 2, SAMPLES)
        together = simulate(simulation, vp=vp, rho=rho, wavelets=wavelets)["p"]
        for shot in 0, 1:
            assert torch.equal(together[shot], simulate(simulation, vp=vp[shot], rho=rho, wavelets=wavelets)["p"][shot])
        assert passes_gradcheck(simulation, True, vp=vp, rho=rho, wavelets=wavelets)
        fields = {"initial_p": near(1, 2, *SHAPE), "initial_vx": near(1, *SHAPE)}
        assert passes_gradcheck(simulation, True, vp=vp[0], rho=near(2, 2, *SHAPE), **fields)

    def test_models_that_cannot_be_batched_run_in_turn(self):
        simulation = tiny(model={"rho": wavesmith.Lua("function(x, z) return 2 + z / 9 end")})
        assert passes_gradcheck(simulation, True, vp=near(1, 2, *SHAPE), wavelets=near(1, 2, 2, SAMPLES))

    def test_each_backward_has_the_shots_and_points_of_its_forward(self):
        simulation, vp, wavelets = tiny("scalar"), near(1, *SHAPE), near(1, 2, 2, SAMPLES).detach()
        moved = {
            "sources": torch.tensor([[[2.0, 3], [4, 4]]]),
            "receivers": [(5, 5), (1, 2), (3, 3)],
            "wavelets": wavelets[:1],
        }
        calls = {"shots": [0], **moved}, {"shots": [0], **moved, "receivers": [(6, 1)]}
        losses = [simulate(simulation, vp=vp, **call)["p"].square().sum() for call in calls]
        for loss, call in zip(losses, calls, strict=True):
            expected = torch.autograd.grad(simulate(tiny("scalar"), vp=vp, **call)["p"].square().sum(), vp)[0]
            assert expected.any() and torch.equal(torch.autograd.grad(loss, vp)[0], expected)

    def test_backward_uses_the_values_of_its_own_forward(self):
        module = Propagator(tiny(), vp=near(1, *SHAPE), rho=near(2, *SHAPE).detach())
        assert [name for name, _ in module.named_parameters()] == ["vp"] and set(module.state_dict()) == {"vp", "rho"}
        (expected,) = torch.autograd.grad(module()["p"].abs().sum(), module.vp)
        loss = module()["p"].abs().sum()
        module(vp=near(0.8, *SHAPE), initial_p=near(1, *SHAPE))
        assert expected.any() and torch.equal(torch.autograd.grad(loss, module.vp)[0], expected)

    def test_a_copied_module_takes_a_seed_whose_sign_is_pending(self):
        module = Propagator(tiny("scalar"), vp=near(1, *SHAPE))
        traces, other = module()["p"], copy.deepcopy(module)
        seed = (-1j * traces.detach()).conj().imag
        assert seed.is_neg()
        (expected,) = torch.autograd.grad(traces, module.vp, traces.detach())
        assert expected.any() and torch.equal(torch.autograd.grad(other()["p"], other.vp, seed)[0], expected)

    def test_a_kept_tape_a_lost_one_and_a_second_backward_give_the_same_bits(self):
        simulation, vp = tiny("scalar", precision="float32", time={"duration": 40, "dt": 0.25}), near(1, *SHAPE)

        def loss():
            return simulate(simulation, vp=vp)["p"].square().sum()

        lost, kept = loss(), loss()
        gradients = [torch.autograd.grad(value, vp, retain_graph=True)[0] for value in (kept, lost, kept)]
        assert gradients[0].any() and all(torch.equal(gradients[0], other) for other in gradients)

    @pytest.mark.parametrize("form", [lambda v: v.T.contiguous().T, lambda v: v.half()], ids=["transposed", "half"])
    def test_a_tensor_that_must_be_copied_keeps_its_tape_and_its_gradient(self, form):
        simulation, vp = tiny("scalar", precision="float32"), near(1, *SHAPE).detach().half().float()
        gradients = []
        for leaf in vp.clone().requires_grad_(), form(vp).requires_grad_():
            loss = simulate(simulation, vp=leaf)["p"].square().sum()
            bound = simulation._handle._bound["bind"]["vp"]
            gradients.append(torch.autograd.grad(loss, leaf)[0])
            assert simulation._handle._bound["bind"]["vp"] is bound
        assert gradients[0].all() and torch.equal(gradients[0].to(gradients[1]), gradients[1])

    def test_shapes_that_do_not_fit_are_refused(self):
        with pytest.raises(wavesmith.InputError, match="for 3 shots, but the simulation has 2"):
            simulate(tiny("scalar"), vp=near(1, 3, *SHAPE))
        with pytest.raises(wavesmith.InputError, match="5 samples, but the traces 13"):
            simulate(tiny("scalar"), vp=near(1, *SHAPE), wavelets=near(1, 2, 2, 5))


@pytest.mark.skipif(DEVICE != "cuda", reason="needs a GPU")
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_tensors_are_read_after_the_work_on_the_current_stream():
    simulation, vp = tiny("scalar"), near(1, *SHAPE).detach()
    expected = simulate(simulation, vp=vp.cpu())["p"]
    for stream in torch.cuda.default_stream(), torch.cuda.Stream():
        late = torch.full_like(vp, torch.nan)
        torch.cuda.synchronize()
        with torch.cuda.stream(stream):
            torch.cuda._sleep(200_000_000)
            late.copy_(vp)
            assert torch.equal(simulate(simulation, vp=late)["p"].cpu(), expected)
    assert torch.equal(simulate(simulation, vp=vp.T.contiguous().T)["p"].cpu(), expected)


@pytest.mark.parametrize(
    ("name", "iterations", "share"),
    [
        ("fwi", 12, 0.3),
        ("elastic", 10, 0.5),
        ("migration", 4, 0.6),
        ("network", 15, 0.3),
        ("hessian", 3, 0.1),
        ("segments", 8, 0.5),
    ],
)
def test_the_examples_lower_their_misfits(name, iterations, share, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [name, str(iterations)])
    with warnings.catch_warnings():
        warnings.simplefilter("error", wavesmith.InputWarning)
        runpy.run_path(str(ROOT / f"examples/python/torch_{name}.py"), run_name="__main__")
    misfits = [float(value) for value in re.findall(r"misfit (\S+)", capsys.readouterr().out)]
    assert len(misfits) == iterations and misfits[-1] < share * misfits[0]


def test_backward_takes_every_step_where_the_loss_needs_it():
    def gradient(**settings):
        simulation = wavesmith.Simulation(
            "scalar",
            grid={"nx": 30, "nz": 20, "spacing": 10},
            model={"vp": 2000},
            time={"duration": 0.6, "dt": 0.001},
            sources=[{"at": (50, 100), "wavelet": wavesmith.ricker(9), "pressure": 1}],
            receivers=[(250, 100)],
            record=["p"],
            backend="tcc",
            **settings,
        )
        vp = torch.full((30, 20), 2000.0, requires_grad=True)
        traces = simulate(simulation, vp=vp)["p"]
        early = (traces.abs() > 1e-5 * traces.abs().max()).cumsum(-1) == 0
        (1e6 * traces[early] / traces.detach().abs().max()).square().sum().backward()
        return vp.grad

    found = gradient()
    assert found.any() and torch.equal(found, gradient(every=1))
