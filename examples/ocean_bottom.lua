-- Ocean-bottom nodes on a slope, under an air gun. The grid follows the sea floor. A node on it records the motion of
-- the sediment, and the pressure of the water.

local function seafloor(x) return 300 + 0.08 * x + 20 * sin(x / 200) end

--- Water, then sediment that stiffens with depth, then a basement.
local function beds(water, sediment, gradient, basement)
  return function(x, z)
    local depth = z - seafloor(x)
    return depth < 0 and water or z < 800 and sediment + gradient * depth or basement
  end
end

local nodes = {}
for x = 100, 1900, 25 do table.insert(nodes, { x, seafloor(x) }) end

return simulation {
  equations = physics.elastic,
  grid      = { nx = 401, nz = 201, spacing = 5 },
  seafloor  = seafloor,
  model     = {
    vp  = beds(1500, 1900, 1.2, 3600),
    vs  = beds(0, 700, 1, 2000),
    rho = beds(1000, 1900, 0.5, 2500),
  },
  boundary  = { all = absorb(20), top = "free" },
  time      = { duration = 1.5, sample = 0.004 },
  sources   = { { at = { 500, 10 }, wavelet = ricker(8), pressure = 1e6 } },
  receivers = nodes,
  record    = { "p", "vx", "vz" },
  snapshots = option("snapshots", true) and { fields = { "vz" }, every = 0.15 },
}
