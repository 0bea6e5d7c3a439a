-- A start that is 15% too slow: least squares skips cycles, and travel times lead it back.
--
--   wavesmith run examples/field/slow_start.lua
--   wavesmith run examples/field/slow_start.lua first=l2

local earth = require("earth")

local function slow(x, z) return 0.85 * earth.background(x, z) end

local truth = earth.simulation(15)
local first = option("first", "traveltime")

local found = truth:with { model = { vp = slow } }:invert {
  observed     = truth:run { out = false },
  bounds       = { vp = { 1400, 3000 } },
  process      = { mute { nearer = 100 }, gain { offset = 0.5 } },
  illumination = true,
  iterations   = option("iterations", 6),
  stages       = { { misfit = first, smoothing = { 400, 100 } }, { low_pass = 8, smoothing = 45 }, { smoothing = 25 } },
}

print(("cycle-skipped traces: %.0f%% -> %.0f%%"):format(100 * found.initial_cycle_skipped, 100 * found.cycle_skipped))
print(("vp error: %.1f -> %.1f m/s"):format(earth.error(slow, 15), earth.error(found.model_vp, 15)))
