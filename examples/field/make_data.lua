-- Writes line.sgy with the faults that field data have, for invert.lua.
--
--   wavesmith run examples/field/make_data.lua
--
-- The grid is twice as fine as the inversion's. Each shot has a wavelet of its own. The traces are IBM floats at
-- 2.5 ms, start 40 ms late, and lie in map coordinates. They are shuffled and noisy, and some are missing or dead.

local earth = require("earth")

local interval, delay, noise = 0.0025, 0.04, option("noise", 0.3)

--- A damped ring, like an air gun's or a hammer's, and nothing like a Ricker wavelet.
local function unknown_wavelet()
  local frequency, late, size = 8 + 3 * math.random(), 0.03 + 0.05 * math.random(), 0.5 + math.random()
  local phase = 2 * math.pi * math.random()
  return function(t)
    local s = math.max(t - late, 0) * frequency
    return size * s^4 * math.exp(-5 * s) * math.sin(2 * math.pi * s + phase)
  end
end

local shots = {}
for k, point in ipairs(earth.sources) do
  shots[k] = { sources = { { at = point, wavelet = unknown_wavelet(), pressure = 1e11 } } }
end
local fine = earth.simulation(7.5):with { shots = shots, time = { duration = 1.3, sample = interval } }
local data = fine:run { out = false }
local first, last = math.floor(delay / interval + 1.5), data.report.samples

local function ibm_float(value)
  if value == 0 then return 0 end
  local exponent = math.floor(math.log(math.abs(value), 16)) + 1
  return (value < 0 and 1 << 31 or 0) | (exponent + 64) << 24 | math.floor(math.abs(value) / 16^exponent * 2^24)
end

--- `size` bytes, with each field's format and value at its first byte, counted from 1.
local function header(size, fields)
  local bytes = ("\0"):rep(size)
  for at, field in pairs(fields) do
    local packed = field[1]:pack(table.unpack(field, 2))
    bytes = bytes:sub(1, at - 1) .. packed .. bytes:sub(at + #packed)
  end
  return bytes
end

local function centimetres(metres) return math.floor(100 * metres + 0.5) end

local function on_map(point)
  local azimuth, origin = math.rad(earth.map.azimuth), earth.map.origin
  return centimetres(origin[1] + point[1] * math.sin(azimuth)), centimetres(origin[2] + point[1] * math.cos(azimuth))
end

local function trace(shot, receiver, is_dead)
  local source, at, values = earth.sources[shot], earth.receivers[receiver], data.p[shot][receiver]
  local energy, samples = 0, {}
  for k = first, last do energy = energy + values[k]^2 end
  local deviation = noise * math.sqrt(energy / (last - first + 1))
  for k = first, last do
    local gaussian = math.sqrt(-2 * math.log(1 - math.random())) * math.cos(2 * math.pi * math.random())
    samples[#samples + 1] = (">I4"):pack(ibm_float(is_dead and 1e6 * gaussian or values[k] + deviation * gaussian))
  end
  return header(240, {
    [9] = { ">i4i4", 100 + shot, receiver }, [29] = { ">i2", is_dead and 2 or 1 },
    [41] = { ">i4i4i4", centimetres(-at[2]), 0, centimetres(source[2]) }, [69] = { ">i2i2", -100, -100 },
    [73] = { ">i4i4", on_map(source) }, [81] = { ">i4i4", on_map(at) }, [109] = { ">i2", delay * 1e3 },
  }) .. table.concat(samples)
end

local traces = {}
for shot = 1, #earth.sources do
  for receiver = 1, #earth.receivers do
    local fate = math.random()
    if fate > 0.08 then table.insert(traces, math.random(#traces + 1), trace(shot, receiver, fate > 0.95)) end
  end
end

local path = option("file", "line.sgy")
local file <close> = assert(io.open(path, "wb"))
file:write((" "):rep(3200), header(400, { [17] = { ">i2i2i2i2i2", interval * 1e6, 0, last - first + 1, 0, 1 } }))
file:write(table.concat(traces))
print(("%s has %d traces"):format(path, #traces))
