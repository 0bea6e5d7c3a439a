-- What the scripts in this folder share: the earth that made the data, and the grid that inverts them.

local earth = {}

local function body(x, z, at_x, at_z) return math.exp(-(((x - at_x) / 130)^2 + ((z - at_z) / 60)^2)^2) end

--- The speed rises with depth, which turns the waves back up to the receivers.
function earth.background(_, z) return 1800 + 1.6 * z end

function earth.vp(x, z) return earth.background(x, z) + 250 * body(x, z, 520, 150) - 220 * body(x, z, 980, 190) end

--- The line's first point and its direction, in map coordinates.
earth.map = { origin = { 512300, 6783100 }, azimuth = 62 }

earth.sources = line({ 30, 20 }, { 1470, 20 }, 7)
earth.receivers = line({ 0, 30 }, { 1500, 30 }, 51)

--- A simulation of the line, on a grid of this spacing.
function earth.simulation(spacing)
  return simulation {
    equations = physics.scalar,
    grid      = { nx = 1560 / spacing + 1, nz = 450 / spacing + 1, spacing = spacing, origin = { -30, 0 } },
    order     = 8,
    model     = { vp = earth.vp },
    boundary  = { all = absorb(180 / spacing) },
    time      = { duration = 1.2, sample = 0.004 },
    shots     = shots_at(earth.sources, { wavelet = ricker(10), pressure = 1e6 }),
    receivers = earth.receivers,
    record    = { "p" },
  }
end

--- The root mean square of a model's error, where the waves reach. The model is a function, or an array on that grid.
function earth.error(model, spacing)
  local sum, count = 0, 0
  for x = 180, 1320, spacing do
    for z = 60, 300, spacing do
      local value = type(model) == "function" and model(x, z) or model[(x + 30) // spacing + 1][z // spacing + 1]
      sum, count = sum + (value - earth.vp(x, z))^2, count + 1
    end
  end
  return math.sqrt(sum / count)
end

return earth
