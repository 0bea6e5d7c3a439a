-- Inverts the SEG-Y file that make_data.lua writes, as it is.
--
--   wavesmith run examples/field/make_data.lua
--   wavesmith invert examples/field/invert.lua --observed line.sgy
--
-- See model_vp.png, and in the folder `stages` each stage's fit and wavelets.

local earth = require("earth")

return earth.simulation(15):with {
  model     = { vp = earth.background },
  map       = earth.map,
  shots     = read_survey(option("file", "line.sgy"), { wavelet = ricker(10), pressure = 1e6 }, { map = earth.map }),
  receivers = false,
  process   = { mute { nearer = 100 }, gain { offset = 0.5 } },
  inversion = {
    bounds            = { vp = { 1400, 3000 } },
    estimate_wavelets = true,
    iterations        = option("iterations", 8),
    stages            = { { low_pass = 8, smoothing = 45 }, { low_pass = 16, smoothing = 25 } },
  },
}
