-- Hills and a tunnel, by the vacuum method: cells with no density and no speeds stay at rest.
-- A staircase of cells needs a fine grid: about 25 points to the shortest wavelength.

local h = 2.5

--- The depth of the ground below the top of the grid.
local function ground(x) return 70 + 35 * sin(x / 90) + 15 * sin(x / 37) end

local function rock(value)
  return function(x, z)
    local in_tunnel = (x - 650)^2 + (z - 220)^2 < 30^2
    return (z < ground(x) or in_tunnel) and 0 or value
  end
end

local receivers = {}
for x = 50, 950, 10 do table.insert(receivers, { x, ground(x) + 4 * h }) end

return simulation {
  equations = physics.elastic,
  grid      = { nx = 401, nz = 161, spacing = h },
  model     = { vp = rock(3000), vs = rock(1732), rho = rock(2200) },
  boundary  = { all = absorb(20), top = "zero" },
  time      = { duration = 0.7, sample = 0.001 },
  sources   = { { at = { 300, ground(300) + 20 }, wavelet = ricker(12), force = { 0, 1e6 } } },
  receivers = receivers,
  record    = { "vx", "vz" },
  snapshots = { fields = { "vz" }, every = 0.07 },
}
