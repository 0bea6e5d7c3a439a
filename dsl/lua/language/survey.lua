-- Sources, receivers and shots.

local check = require("wavesmith.check")
local equations = require("wavesmith.equations")
local expression = require("wavesmith.expression")
local files = require("wavesmith.files")
local errors = require("wavesmith.errors")
local native = require("wavesmith.native")
local wavelets = require("wavesmith.wavelets")

---@alias Point number[]

local survey = { public = {} }
local public = survey.public

local MAX_LINE_POINTS = 5000000

--- `count` evenly spaced points, both ends included.
---@param first Point|number
---@param last Point|number
---@param count integer
---@return Point[]
function public.line(first, last, count)
  local function read(point, label)
    return check.argument(type(point) == "number" and { point } or point, label)
      :list("a point, such as { x, z }", check.Given.number)
  end
  first, last = read(first, "the start of line"), read(last, "the end of line")
  if #first ~= #last then
    errors.raise("the ends of line have %d and %d coordinates; give both the same", #first, #last)
  end
  count = check.argument(count, "the count of line"):integer(1, MAX_LINE_POINTS)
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

---@param given Given
---@return integer
local function dimensions_of(given) return given:at("dimensions"):otherwise(2, "integer", 1, 3) end

--- The points of a table, an .npy file, or the receivers of a SEG-Y or SU file.
---@param path string
---@param options? table dimensions (2 by default), scale, and the columns x, y, z and shot
---@return Point[] points, Point[][] by_shot
function public.read_points(path, options)
  local given = files.argument("read_points", path, options)
  local groups, points = files.point_groups(given, dimensions_of(given), "dimensions"), {}
  for _, group in ipairs(groups) do table.move(group, 1, #group, #points + 1, points) end
  return points, groups
end

--- One shot for each point, with a copy of `source` there.
---@param points Point[]
---@param source table a source without its `at`
---@return table[]
function public.shots_at(points, source)
  if not check.is_plain(source) then
    check.argument(source, "the source of the shots"):expected("a table such as { wavelet = ricker(5), pressure = 1 }")
  end
  return check.argument(points, "the points of shots_at"):list("a list of points", function(point)
    local copy = {}
    for key, value in pairs(source) do copy[key] = value end
    copy.at = point.value
    return { sources = { copy } }
  end)
end

--- The shots in the headers of a SEG-Y or SU file, each with its own receivers.
---@param path string
---@param source table a source without its `at`
---@param options? { dimensions?: integer }
---@return table[]
function public.read_survey(path, source, options)
  local given = files.argument("read_survey", path, options):table { "file", "dimensions" }
  local sources, receivers = files.call(native.read_survey, { file = path, dimensions = dimensions_of(given) }, given)
  for k, group in ipairs(sources) do sources[k] = group[1] end
  local shots = public.shots_at(sources, source)
  for k, shot in ipairs(shots) do shot.receivers = receivers[k] end
  return shots
end

---@param given Given
---@param system System
---@return table[]
local function direct_terms(given, system)
  given:table(equations.names(system.fields), "field")
  local terms = {}
  for _, field in ipairs(system.fields) do
    local amplitude = given:at(field.name):otherwise(nil, "number")
    if amplitude then terms[#terms + 1] = { field = field.index, coefficient = amplitude } end
  end
  return terms
end

--- Runs inside the equations.
---@param name string
---@param kind SourceKind
---@param value any
---@return table[]
local function terms_of_kind(name, kind, value)
  local user, terms = ("the source kind '%s'"):format(name), {}
  local coefficients = kind.terms(value)
  if not check.is_plain(coefficients) then
    errors.raise("%s must return { [field] = coefficient }, not %s", user, check.show(coefficients))
  end
  for target, coefficient in pairs(coefficients) do
    local field = equations.field_of(target, "each key that " .. user .. " returns")
    if type(expression.term(coefficient, user)) == "table" and coefficient.reads_field then
      errors.raise("%s gives %s a coefficient that reads a field; use only materials and numbers", user, field.name)
    end
    terms[#terms + 1] = { field = field.index, coefficient = coefficient }
  end
  table.sort(terms, function(a, b) return a.field < b.field end)
  return terms
end

---@param given Given
---@param system System
---@return table
local function read_source(given, system)
  local kinds = { "into", table.unpack(check.sorted_keys(system.kinds)) }
  given:table { "at", "wavelet", "delay", table.unpack(kinds) }
  local chosen = {}
  for _, name in ipairs(kinds) do chosen[#chosen + 1] = given.value[name] ~= nil and name or nil end
  if #chosen == 0 then given:fail("does not say what it drives; give it %s", check.join(kinds, "or")) end
  if #chosen > 1 then given:fail("has both %s and %s; list a source for each", chosen[1], chosen[2]) end

  local value, kind = given:at(chosen[1]), system.kinds[chosen[1]]
  local terms = kind and equations.inside(system, value:place(), terms_of_kind, chosen[1], kind, value.value)
    or direct_terms(value, system)
  if #terms == 0 then value:fail("drives no field") end
  local wavelet = wavelets.read(given:at("wavelet"))
  return {
    at = given:at("at"):vector(system.axes), delay = given:at("delay"):otherwise(0, "number"), terms = terms,
    value_at = wavelet.value_at, frequency = wavelet.frequency, label = given:at("wavelet"):name(),
    samples = wavelet.samples, interval = wavelet.interval, start = wavelet.start,
    differentiated = kind and kind.differentiate, place = given:place(),
  }
end

---@param given Given
---@param system System
---@return table[]
local function read_sources(given, system)
  if check.is_plain(given.value) and given.value.at ~= nil then
    given:fail("is a list, also of one source: { { at = ..., wavelet = ... } }")
  end
  return given:list("a list of sources", function(source) return read_source(source, system) end)
end

--- One list of points for all shots, or from a file that tells shots apart, one for each.
---@param given Given
---@param axes string[]
---@return Point[][]
local function read_receivers(given, axes)
  if files.is_named(given.value) then return files.point_groups(given, #axes) end
  if #axes > 1 and check.is_plain(given.value) and type(given.value[1]) == "number" then
    given:fail("is a list, also of one point: { { %s } }", table.concat(axes, ", "))
  end
  return { given:list("a list of points, or a file", function(point) return point:vector(axes) end) }
end

--- At least one shot. Shots that were given the same list share what is made of it.
---@param keys table<string, Given>
---@param system System
---@return table[]
function survey.read(keys, system)
  local known = { [read_sources] = {}, [read_receivers] = {} }
  local function once(read, given, context, default)
    if given.value == nil then return default end
    known[read][given.value] = known[read][given.value] or read(given, context)
    return known[read][given.value]
  end

  local shared_sources = once(read_sources, keys.sources, system, {})
  local shared_receivers = once(read_receivers, keys.receivers, system.axes, { {} })
  local shots = keys.shots:otherwise({ check.argument({}, "the shot") }, "list", "a list of shots",
    function(shot) return shot:table { "sources", "receivers" } end)
  if #shots == 0 then keys.shots:fail("is empty; list at least one, or leave the key out") end

  for k, shot in ipairs(shots) do
    local own = shot:at("receivers")
    local given = own.value == nil and keys.receivers or own
    local groups = once(read_receivers, own, system.axes, shared_receivers)
    if #groups > 1 and #groups ~= #shots then
      given:fail("has receivers for %d shots, but the simulation has %d", #groups, #shots)
    end
    shots[k] = {
      sources = once(read_sources, shot:at("sources"), system, shared_sources),
      receivers = groups[#groups > 1 and k or 1] or {},
      receivers_place = given:place(),
    }
  end
  return shots
end

return survey
