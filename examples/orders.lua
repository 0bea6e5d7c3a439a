-- One pulse through uniform rock, for trying orders, spacings and steps against each other.
--
--   wavesmith check   examples/orders.lua --accuracy 1%
--   wavesmith compare examples/orders.lua order=2,4,8

local spacing = option("spacing", 10)

return simulation {
  equations = physics.acoustic,
  order     = option("order", 4),
  grid      = { nx = math.ceil(1600 / spacing) + 1, nz = math.ceil(600 / spacing) + 1, spacing = spacing },
  model     = { vp = 2000, rho = 2000 },
  boundary  = { all = absorb(20) },
  time      = { duration = 0.9, sample = 0.002, dt = option("dt", 0.001) },
  sources   = { { at = { 200, 300 }, wavelet = ricker(14), pressure = 1 } },
  receivers = line({ 800, 300 }, { 1400, 300 }, 3),
  record    = { "p" },
}
