-- One pulse through uniform rock, for trying orders, spacings and steps against each other.
--
--   wavesmith check   examples/orders.lua order=2,4,8
--   wavesmith compare examples/orders.lua order=2,4,8 spacing=20,10,5

return simulation {
  equations = physics.acoustic,
  grid      = { nx = 81, nz = 31, spacing = 10 },
  model     = { vp = 2000, rho = 2000 },
  boundary  = { all = absorb(20) },
  time      = { duration = 0.5, sample = 0.002 },
  sources   = { { at = { 100, 140 }, wavelet = ricker(14), pressure = 1 } },
  receivers = line({ 300, 140 }, { 700, 140 }, 3),
  record    = { "p" },
}
