"""The interpreter shares the lowered program with every back end, so the lowering is held to numpy here."""

import numpy as np
import pytest
from by_hand import Grid, mean
from driver import names

DT, STEPS = 0.05, 6
SHAPE, SPACING = (19, 14), (1.0, 1.5)
WALLS = {"zero": '"zero"', "periodic": '"periodic"', "mirror": '"mirror"', "odd": '"free"'}


def noise(seed, shape=SHAPE):
    return np.random.default_rng(seed).uniform(-1, 1, shape)


def medium(seed, shape=SHAPE):
    return 1 + 0.4 * noise(seed, shape)


def sides(walls):
    pairs = [("left", "right"), ("front", "back"), ("top", "bottom")]
    pairs = pairs if len(walls) == 3 else pairs[::2]
    return {side: WALLS[wall] for pair, wall in zip(pairs, walls, strict=False) for side in pair}


def run(ws, grid, body, initial, model=None, **changes):
    axes = {1: "x", 2: "xz", 3: "xyz"}[len(grid.shape)]
    keys = {
        "equations": f"equations(function() {body} end)",
        "grid": {**{f"n{axis}": n for axis, n in zip(axes, grid.shape, strict=True)}, "spacing": grid.spacing},
        "order": grid.order,
        "precision": '"float64"',
        "model": model,
        "boundary": sides(grid.walls),
        "time": {"steps": STEPS, "dt": DT},
        "initial": initial,
        "final": names(*initial),
        **dict.fromkeys(["sources", "receivers", "record"]),
    }
    return ws.run(ws.script(**{**keys, **changes}), "--backend", "tcc")


def assert_same(got, wanted, tolerance=1e-12):
    assert np.abs(wanted).max() > 0
    np.testing.assert_allclose(got, wanted, rtol=0, atol=tolerance * np.abs(wanted).max())


@pytest.mark.parametrize("order", range(2, 17, 2))
def test_weights(ws, order):
    grid, u = Grid((40,), (0.7,), order, ("periodic",)), noise(1, 40)
    body = """local u, a, b, c, d, e = field("u"), field("a", "x"), field("b"), field("c"), field("d", "x"), field("e")
        Next[a] = Dx(u)  Next[b] = Dx(u)  Next[c] = Dxx(u)  Next[d] = interpolate(u)  Next[e] = Dx(a)
        Next[u] = u"""
    out = run(ws, grid, body, {"u": u}, time={"steps": 1}, final=names(*"abcde"))
    wide = grid.field(u)
    wanted = [grid.d(wide, 0, 1), grid.d(wide, 0, 0), grid.dd(wide, 0), grid.interpolate(wide, 0, 1)]
    for name, values in zip("abcde", [*wanted, grid.d(wanted[0], 0, -1)], strict=True):
        assert_same(out[f"final_{name}"][0], grid.crop(values))


@pytest.mark.parametrize("order", [2, 4, 16])
@pytest.mark.parametrize("walls", [("zero", "periodic"), ("mirror", "odd"), ("odd", "zero"), ("periodic", "mirror")])
def test_staggered_sound_between_walls(ws, order, walls):
    g = Grid(SHAPE, SPACING, order, walls)
    k, rho, p, vx, vz = medium(1), medium(2), noise(3), noise(4), noise(5)
    body = """local vx, vz, p, k, rho = field("vx", "x"), field("vz", "z"), field("p"), material("k"), material("rho")
        Dt[vx] = -Dx(p) / rho  Dt[vz] = -Dz(p) / rho  Dt[p] = -k * (Dx(vx) + Dz(vz))
        traction("x", { p })  traction("z", { p })"""
    out = run(ws, g, body, {"p": p, "vx": vx, "vz": vz}, {"k": k, "rho": rho})
    for _ in range(STEPS):
        vx = g.crop(g.field(vx, (0,)) - DT * g.d(g.field(p), 0, 1) / mean(g.material(rho), 0), (0,))
        vz = g.crop(g.field(vz, (1,)) - DT * g.d(g.field(p), 1, 1) / mean(g.material(rho), 1), (1,))
        p = g.crop(g.field(p) - DT * g.material(k) * (g.d(g.field(vx, (0,)), 0, -1) + g.d(g.field(vz, (1,)), 1, -1)))
    for name, values in {"p": p, "vx": vx, "vz": vz}.items():
        assert_same(out[f"final_{name}"][0], values)


@pytest.mark.parametrize("first", ["v", "p"])
@pytest.mark.parametrize("shape", [(17,), (9, 7)])
def test_collocated_mirror_stops_the_flow(ws, shape, first):
    g = Grid(shape, SPACING[: len(shape)], 4, ("mirror",) * len(shape))
    axes = "xz"[: len(shape)]
    p, v = noise(1, shape), [noise(2 + n, shape) for n in range(len(shape))]
    fields = 'local p = field("p") ' + "".join(f'local v{a} = field("v{a}") ' for a in axes)
    moves = "".join(f"Dt[v{a}] = -D{a}(p) " for a in axes)
    presses = "Dt[p] = " + "".join(f"-D{a}(v{a})" for a in axes) + " "
    body = fields + (moves + presses if first == "v" else presses + moves)
    out = run(ws, g, body, {"p": p, **{f"v{a}": v[n] for n, a in enumerate(axes)}})
    # In 1D nothing tells the two fields apart, and the first is taken for the flow.
    swapped = len(shape) == 1 and first == "p"
    odd_p, odd_v = ((0,), [()]) if swapped else ((), [(n,) for n in range(len(shape))])
    for turn in range(2 * STEPS):
        wide_p, wide_v = g.field(p, odd=odd_p), [g.field(c, odd=odd) for c, odd in zip(v, odd_v, strict=True)]
        if (turn % 2 == 0) == (first == "v"):
            v = [g.crop(c - DT * g.d(wide_p, n, 0)) for n, c in enumerate(wide_v)]
        else:
            p = g.crop(wide_p - DT * sum(g.d(c, n, 0) for n, c in enumerate(wide_v)))
    assert_same(out["final_p"][0], p)


@pytest.mark.parametrize("order", [2, 8])
@pytest.mark.parametrize("walls", [("zero", "zero"), ("mirror", "periodic"), ("odd", "mirror")])
def test_nested_derivatives_with_damping_start_at_rest(ws, order, walls):
    g = Grid(SHAPE, SPACING, order, walls)
    k, c, u = medium(1), medium(2), noise(3)
    body = """local u, k, c = field("u"), material("k"), material("c")
        Dtt[u] = Dx(k * Dx(u)) + Dz(harmonic(k) * Dz(u)) - 0.1 * Dxx(Dzz(u)) - c * Dt[u] - sin(u)
        traction("x", { u })"""
    out = run(ws, g, body, {"u": u}, {"k": k, "c": c})

    def right(u):
        u, along, across = g.field(u), mean(g.material(k), 0), 1 / mean(1 / g.material(k), 1)
        flows = g.d(along * g.d(u, 0, 1), 0, -1) + g.d(across * g.d(u, 1, 1), 1, -1)
        return g.crop(flows - 0.1 * g.dd(g.dd(u, 1), 0) - np.sin(u))

    u = g.crop(g.field(u))
    before = u + DT**2 / 2 * right(u)
    for _ in range(STEPS):
        u, before = (2 * u - (1 - c * DT / 2) * before + DT**2 * right(u)) / (1 + c * DT / 2), u
    assert_same(out["final_u"][0], u)


@pytest.mark.parametrize("wall", ["zero", "periodic", "mirror"])
def test_mixed_derivatives_and_interpolation_in_3d(ws, wall):
    shape = (7, 6, 9)
    g = Grid(shape, (1.0, 2.0, 1.5), 4, (wall,) * 3)
    u, s, m = noise(1, shape), noise(2, shape), medium(3, shape)
    body = """local u, s, m = field("u"), field("s", "xz"), material("m")
        Next[s] = s + harmonic(m^2) * Dx(Dz(u)) + m^2 * Dyy(s)
        Next[u] = u + Dz(Dx(s)) + m * interpolate(Dy(Dy(u)))"""
    out = run(ws, g, body, {"u": u, "s": s}, {"m": m}, time={"steps": 1})
    u, s, m = g.field(u), g.field(s, (0, 2)), g.material(m)
    s = g.crop(s + g.d(g.d(u, 2, 1), 0, 1) / mean(m**-2, 0, 2) + mean(m, 0, 2) ** 2 * g.dd(s, 1), (0, 2))
    u = u + g.d(g.d(g.field(s, (0, 2)), 0, -1), 2, -1) + m * g.d(g.d(u, 1, 1), 1, -1)
    assert_same(out["final_s"][0], s)
    assert_same(out["final_u"][0], g.crop(u))


@pytest.mark.parametrize("wall", ["zero", "periodic", "mirror"])
def test_next_reads_neighbours_in_order_and_adds_sources(ws, wall):
    g = Grid(SHAPE, SPACING, 2, (wall, wall))
    a, b, m = noise(1), noise(2), medium(3)
    body = """local a, b, m = field("a"), field("b"), material("m")
        Next[a] = 0.5 * a{ x = -3, z = 2 } + 0.25 * b{ z = -1 } * m
        Next[b] = where(lt(a, b), a{ x = 1 }, b{ x = 15 }) - 0.1 * a"""
    sources = [{"at": [4, 9], "wavelet": "function(t) return 1 + t end", "into": {"a": 3}}]
    out = run(ws, g, body, {"a": a, "b": b}, {"m": m}, sources=sources, receivers=[[5, 6]], record=names("b"))
    trace = [b[5, 4]]
    for step in range(STEPS):
        a = g.crop(0.5 * np.roll(g.field(a), (3, -2), (0, 1)) + 0.25 * np.roll(g.field(b), 1, 1) * g.material(m))
        a[4, 6] += DT * 3 * (1 + step * DT) / 1.5
        b = np.where(a < b, g.crop(np.roll(g.field(a), -1, 0)), g.crop(np.roll(g.field(b), -15, 0))) - 0.1 * a
        trace.append(b[5, 4])
    assert_same(out["final_b"][0], b)
    assert_same(out["b"][0, 0], trace)


@pytest.mark.parametrize("order", [2, 6])
@pytest.mark.parametrize("wall", ["zero", "periodic", "mirror"])
def test_nearby_covers_the_nodes_that_interpolation_reads(ws, wall, order):
    g, m = Grid(SHAPE, SPACING, order, (wall, wall)), np.zeros(SHAPE)
    m[0, 5], m[11, 13] = -2, 0.3
    body = """local s, m = field("s", "xz"), material("m")  Next[s] = s * (1 + nearby(m))"""
    out = run(ws, g, body, {"s": 1}, {"m": m}, time={"steps": 1})
    joined = g.interpolate(g.interpolate(g.material(m) ** 2, 0, 1), 1, 1) != 0
    assert_same(out["final_s"][0], g.crop(1.0 + joined, (0, 1)))


@pytest.mark.parametrize("order", [2, 8])
def test_inside_cuts_a_derivative_off_at_a_zero_side(ws, order):
    g, u = Grid(SHAPE, SPACING, order, ("zero", "zero")), noise(1)
    body = """local u, a, b = field("u"), field("a"), field("b", "x")
        Next[a] = interpolate(inside(Dx(u)))  Next[b] = interpolate(inside(Dzz(u) + Dxx(u)))  Next[u] = u"""
    out = run(ws, g, body, {"u": u}, time={"steps": 1}, final=names("a", "b"))
    slope, curvature = g.crop(g.d(g.field(u), 0, 1)), g.crop(g.dd(g.field(u), 1) + g.dd(g.field(u), 0))
    assert_same(out["final_a"][0], g.crop(g.interpolate(g.field(slope, (0,)), 0, -1)))
    assert_same(out["final_b"][0], g.crop(g.interpolate(g.field(curvature), 0, 1), (0,)))


@pytest.mark.parametrize("sign", [1, -1])
def test_the_sign_of_a_coefficient_survives_its_rounding_to_zero(ws, sign):
    g, u = Grid((16,), (1.0,), 2, ("periodic",)), noise(1, 16)
    m = np.tile([1, 0, 1e-30, -1], 4)
    body = f"""local u, w = field("u"), material("m")^3
        Next[u] = {sign} * w * u {{ x = 1 }} + lt(0, w) * u"""
    out = run(ws, g, body, {"u": u}, {"m": m}, time={"steps": 1}, precision='"float32"')
    assert_same(out["final_u"][0], sign * m**3 * np.roll(u, -1) + (m > 0) * u, 1e-6)


@pytest.mark.parametrize("order", [2, 6])
@pytest.mark.parametrize("right", ["Dxx(u)", "Dx(Dx(u))", "Dx(Dx(u + 1))"])
def test_fixed_ends_give_a_straight_line(ws, order, right):
    g = Grid((9,), (1.0,), order, ("zero",))
    ends = {"left": "fixed { u = 2 }", "right": "fixed { u = -6 }"}
    body = f'local u = field("u") Next[u] = u + 0.2 * {right}'
    out = run(ws, g, body, {"u": noise(1, 9)}, boundary=ends, time={"steps": 1200})
    assert_same(out["final_u"][0], np.linspace(2, -6, 9))


def test_a_coupled_group_with_a_source_follows_the_trapezoid_rule(ws):
    g = Grid((16,), (2.0,), 4, ("periodic",))
    v, p, q, r, c = noise(1, 16), noise(2, 16), noise(3, 16), noise(4, 16), medium(5, 16)
    body = """local v, p, q, r, c = field("v", "x"), field("p"), field("q"), field("r"), material("c")
        Dt[v] = -Dx(p + q) - c * v
        Dt[p] = -Dx(v) - 3 * c * (p - q) + r
        Dt[q] = -0.5 * Dx(v) + 2 * (p - q)
        Dt[r] = -c^2 * p - r"""
    sources = [
        {"at": [6], "wavelet": "function(t) return 1 + 9 * t end", "into": {"q": 5}},
        {"at": [9], "wavelet": "function(t) return 2 - 7 * t end", "into": {"v": 4}},
    ]
    out = run(ws, g, body, {"v": v, "p": p, "q": q, "r": r}, {"c": c}, sources=sources)
    coupling = DT / 2 * np.array([[[-3 * k, 3 * k, 1], [2, -2, 0], [-k * k, 0, -1]] for k in c])
    group, drag = np.stack([p, q, r], axis=1)[..., None], DT / 2 * g.crop(mean(g.material(c), 0))
    for step in range(STEPS):
        push = -g.crop(g.d(g.field(group[:, 0, 0] + group[:, 1, 0]), 0, 1))
        push[4] += 4 * (2 - 7 * step * DT) / 2
        v = ((1 - drag) * v + DT * push) / (1 + drag)
        drive = -np.outer(g.crop(g.d(g.field(v, (0,)), 0, -1)), [1, 0.5, 0])
        drive[3, 1] += 5 * (1 + 9 * (step + 0.5) * DT) / 2
        group = np.linalg.solve(np.eye(3) - coupling, (np.eye(3) + coupling) @ group + DT * drive[..., None])
    for name, values in zip("vpqr", [v, *group[..., 0].T], strict=True):
        assert_same(out[f"final_{name}"][0], values)


def test_a_source_that_starts_suddenly_finds_dtt_at_rest(ws):
    g = Grid((12,), (2.0,), 2, ("zero",))
    body = 'local u = field("u") Dtt[u] = Dxx(u)'
    sources = [{"at": [10], "wavelet": "function(t) return 1 + t end", "into": {"u": 2}}]
    out = run(ws, g, body, {"u": 0}, sources=sources)
    u, spike = np.zeros(12), np.eye(12)[5]
    before = DT**2 / 2 * spike
    for step in range(STEPS):
        right = g.crop(g.dd(g.field(u), 0)) + (1 + step * DT) * spike
        u, before = 2 * u - before + DT**2 * right, u
    assert_same(out["final_u"][0], u)


def test_a_field_that_no_derivative_places_joins_the_first_that_it_reads(ws):
    g = Grid((16,), (1.0,), 2, ("periodic",))
    v, p = noise(1, 16), noise(2, 16)
    body = """local v, p, a, b = field("v"), field("p"), field("a"), field("b")
        Dt[a] = p + 2 * v  Dt[v] = Dx(p)  Dt[p] = Dx(v)  Dt[b] = v + 3 * a"""
    out = run(ws, g, body, {"v": v, "p": p, "a": 0, "b": 0})
    a = b = 0
    for _ in range(STEPS):
        p, old = p + DT * g.crop(g.d(g.field(v), 0, 0)), p
        a = a + DT * ((p + old) / 2 + 2 * v)
        v, old = v + DT * g.crop(g.d(g.field(p), 0, 0)), v
        b = b + DT * ((v + old) / 2 + 3 * a)
    assert_same(out["final_a"][0], a)
    assert_same(out["final_b"][0], b)


def test_separate_systems_take_the_grouping_that_fits(ws):
    g = Grid((16,), (1.0,), 2, ("periodic",))
    v, p, w, q = (noise(seed, 16) for seed in range(4))
    body = """local v, p, w, q = field("v"), field("p"), field("w"), field("q")
        Dt[v] = Dx(p)  Dt[p] = Dx(v)  Dt[q] = Dx(w) + v^2  Dt[w] = Dx(q)"""
    out = run(ws, g, body, {"v": v, "p": p, "w": w, "q": q})
    for _ in range(STEPS):
        v, w = v + DT * g.crop(g.d(g.field(p), 0, 0)), w + DT * g.crop(g.d(g.field(q), 0, 0))
        p, q = p + DT * g.crop(g.d(g.field(v), 0, 0)), q + DT * (g.crop(g.d(g.field(w), 0, 0)) + v**2)
    assert_same(out["final_q"][0], q)


@pytest.mark.parametrize("wall", ["zero", "periodic", "mirror"])
def test_observables_on_the_grid_and_at_receivers(ws, wall):
    g = Grid(SHAPE, SPACING, 6, (wall, wall))
    a, b, m = noise(1), noise(2), medium(3)
    body = """local a, b, m = field("a", "x"), field("b", "z"), material("m")
        Next[a] = a  Next[b] = b
        observable("div", Dx(a) + Dz(b))  observable("curl", m * (Dz(a) - Dx(b)))
        observable("bent", exp(a) * m + dx)  observable("deep", Dx(m * Dx(a)) / 2 + a{ z = 2 })"""
    quantities = {"div": (0, 0), "curl": (0.5, 0.5), "bent": (0.5, 0), "deep": (0.5, 0)}
    cells = [(0, 0), (1, 12), (9, 6), (17, 1)]
    out = run(
        ws,
        g,
        body,
        {"a": a, "b": b},
        {"m": m},
        snapshots={"fields": names(*quantities), "every": 1},
        receivers=[[(i + x) * SPACING[0], (k + z) * SPACING[1]] for x, z in quantities.values() for i, k in cells],
        record=names(*quantities),
    )
    a, b, m = g.field(a, (0,)), g.field(b, (1,)), g.material(m)
    wanted = [
        g.d(a, 0, -1) + g.d(b, 1, -1),
        mean(m, 0, 1) * (g.d(a, 1, 1) - g.d(b, 0, 1)),
        np.exp(a) * mean(m, 0) + 1,
        g.d(m * g.d(a, 0, -1), 0, 1) / 2 + np.roll(a, -2, 1),
    ]
    for n, (name, values) in enumerate(zip(quantities, map(g.crop, wanted), strict=True)):
        assert_same(out[f"snapshots_{name}"][0, 0, :-1, :-1], values[:-1, :-1])
        assert_same(out[name][0, 4 * n : 4 * n + 4, 0], [values[cell] for cell in cells])
