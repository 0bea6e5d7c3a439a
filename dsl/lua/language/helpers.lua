-- The functions that make the values of a simulation's keys: sides, wavelets, points, shots and arrays.

local check = require("wavesmith.check")
local errors = require("wavesmith.errors")
local native = require("wavesmith.native")
local values = require("wavesmith.values")

local public = {}

--- A side is a table with its kind for a key, such as { absorb = 20 }.
---@param kind string
---@param argument any
---@param options? table
---@return table
local function side(kind, argument, options)
  local keys = { "speed", "frequency", kind == "absorb" and "damping" or nil }
  check.argument(options, kind):otherwise(nil, "table", keys, "option")
  local made = { [kind] = argument or false }
  for key, value in pairs(options or {}) do made[key] = value end
  return values.placed(made, errors.here())
end

--- A C-PML outside the grid. By default it is tuned for the model and the wavelet. A `damping` of 0.3 stops
--- guided waves from growing in it.
---@param cells number
---@param tuning? { speed?: number, frequency?: number, damping?: number }
---@return wavesmith.SideValue
function public.absorb(cells, tuning) return side("absorb", cells, tuning) end

--- A damping layer outside the grid. It reflects more than absorb, but is stable in any medium.
---@param cells number
---@param tuning? { speed?: number, frequency?: number }
---@return wavesmith.SideValue
function public.sponge(cells, tuning) return side("sponge", cells, tuning) end

--- Holds fields at these values on the outermost nodes.
---@param fields table<string, number>
---@return wavesmith.SideValue
function public.fixed(fields) return side("fixed", fields) end

---@class Wavelet: wavesmith.Wavelet
---@field tree Tree
local Wavelet = { noun = "a wavelet" }

function Wavelet:as_value() return "wavelet", self.tree end

function Wavelet:__call(t, ...)
  if ... ~= nil then errors.raise("a wavelet takes 1 argument, the time, but got %d", 1 + select("#", ...)) end
  return native.wavelet_at(self.tree, t)
end

---@param name string
---@param keys table
---@return Wavelet
local function wavelet(name, keys)
  local tree = values.tree(keys)
  native.make_wavelet(tree, name)
  return setmetatable({ tree = tree }, Wavelet)
end

--- With s = π f0 (t - delay), ricker is (1 - 2s²) exp(-s²), gaussian exp(-s²), and gaussian_derivative its
--- derivative, scaled to a peak of 1. f0 is in Hz, and the delay in seconds: 1.5 / f0 by default.
---@type fun(f0: number, delay?: number): wavesmith.Wavelet
for _, name in ipairs { "ricker", "gaussian", "gaussian_derivative" } do
  local last, last_f0, last_delay -- a function of time may make the same pulse at each call
  public[name] = function(f0, delay)
    if f0 == nil then check.argument(f0, "the frequency of " .. name):positive() end
    if f0 ~= last_f0 or delay ~= last_delay then
      last, last_f0, last_delay = wavelet(name, { [name] = f0, delay = delay }), f0, delay
    end
    return last
  end
end

--- Samples, interpolated within their band and 0 outside their ends.
---@param samples number[]|wavesmith.Array|string a list, an array or a file
---@param interval? number seconds; a file may give its own
---@param start? number seconds; default 0
---@return wavesmith.Wavelet
function public.sampled(samples, interval, start)
  local is_file = type(samples) == "string"
  if is_file then values.files[samples] = true end
  return wavelet("sampled", { [is_file and "file" or "sampled"] = samples or {}, interval = interval, start = start })
end

--- A wavelet through a filter of zero phase. It then starts earlier, and so does the stepping.
---@param source wavesmith.Wavelet|string not a function
---@param filter wavesmith.Operator band_pass, low_pass or high_pass
---@return wavesmith.Wavelet
function public.filtered(source, filter)
  if type(source) == "string" then values.files[source] = true end
  return wavelet("filtered", { filtered = source or false, filter = filter })
end

--- Evenly spaced points, both ends included.
---@param first wavesmith.Point
---@param last wavesmith.Point
---@param count number
---@return wavesmith.Point[]
function public.line(first, last, count)
  local function read(point, label)
    return check.argument(type(point) == "number" and { point } or point, label)
      :list("a point, such as { x, z }", check.Given.number)
  end
  first, last = read(first, "the start of line"), read(last, "the end of line")
  if #first ~= #last then
    errors.raise("the ends of line have %d and %d coordinates; give both the same", #first, #last)
  end
  if type(count) == "number" and count > native.max_receivers then
    errors.raise("%.0f points are too many: a shot has at most %d receivers; use snapshots for whole fields", count,
      native.max_receivers)
  end
  count = check.argument(count, "the count of line"):integer(1, native.max_receivers)
  local points = {}
  for n = 1, count do
    local point = {}
    for k, start in ipairs(first) do
      point[k] = n == 1 and start or n == count and last[k] or start + (last[k] - start) * (n - 1) / (count - 1)
    end
    points[n] = point
  end
  return points
end

--- Receivers that record `velocity`, `displacement`, `strain` or `strain_rate` along a direction.
---@param points wavesmith.Receivers
---@param direction wavesmith.Point|wavesmith.Point[] one vector for all, or one for each; its length does not count
---@return wavesmith.DirectedReceivers
function public.directed(points, direction)
  return values.placed({ directed = points or false, direction = direction }, errors.here())
end

--- The channels of an optical fibre, which record `strain` and `strain_rate` along it.
---@param points wavesmith.Receivers its corners, between which it is straight
---@param channels { gauge: number, spacing: number } in metres: what each averages over, and how far apart they are
---@return wavesmith.DirectedReceivers
function public.fibre(points, channels)
  check.argument(channels, "the second argument of fibre"):table({ "gauge", "spacing" }, "key")
  return values.placed({ fibre = points or false, gauge = channels.gauge, spacing = channels.spacing }, errors.here())
end

--- One shot for each point, with a copy of `source` there.
---@param points wavesmith.Point[]
---@param source wavesmith.Signature
---@return wavesmith.Shot[]
function public.shots_at(points, source)
  local given = check.argument(source, "the source of the shots")
  if not values.is_plain(source) then given:expected("a table such as { wavelet = ricker(5), pressure = 1 }") end
  if source.at ~= nil then given:fail("has at, but each shot has its own point; leave it out") end
  return check.argument(points, "the points of shots_at"):list("a list of points", function(point)
    local copy = { at = point.value }
    for key, value in pairs(values.flatten(source)) do copy[key] = value end
    return { sources = { copy } }
  end)
end

---@param reader string
---@param path any
---@param options any
---@return any ...
local function read(reader, path, options)
  values.files[check.argument(path, "the path given to " .. reader):text()] = true
  return native[reader](values.options(options, reader, { file = path }), reader)
end

---@param path string
---@param options? wavesmith.ArrayOptions
---@return wavesmith.Array
function public.read_array(path, options) return read("read_array", path, options) end

--- The points of a table, an .npy file, or the receivers of a SEG-Y or SU file.
---@param path string
---@param options? wavesmith.PointOptions
---@return wavesmith.Point[] points, wavesmith.Point[][] by_shot
function public.read_points(path, options)
  local groups, points = read("read_points", path, options), {}
  for _, group in ipairs(groups) do table.move(group, 1, #group, #points + 1, points) end
  return points, groups
end

--- The shots in the headers of a SEG-Y, SU or SEG-2 file, or of a folder of SEG-2 files, each with its receivers.
---@param path string
---@param source wavesmith.Signature
---@param options? { dimensions?: integer, map?: wavesmith.Map }
---@return wavesmith.Shot[]
function public.read_survey(path, source, options)
  local receivers, sources = read("read_survey", path, options)
  for k, group in ipairs(sources) do sources[k] = group[1] end
  local shots = public.shots_at(sources, source)
  for k, shot in ipairs(shots) do shot.receivers = receivers[k] end
  return shots
end

--- A path that starts at the script's folder.
---@param path string
---@return string
function public.here(path)
  check.argument(path, "the path given to here"):text()
  local place = errors.here()
  if path:sub(1, 1) == "/" or not place then return path end
  return (place.file:match("^.*/") or "") .. path
end

return { public = public }
