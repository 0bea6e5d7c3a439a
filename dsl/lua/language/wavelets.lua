-- Source wavelets.

local check = require("wavesmith.check")
local files = require("wavesmith.files")
local native = require("wavesmith.native")

--- Can be called like a function of time.
---@class Wavelet
---@field value_at fun(t: number, step?: number): number `step` is how finely it is being sampled
---@field frequency? number dominant, where it is known
---@field samples? Array of a sampled wavelet, which then also has the next two
---@field interval? number
---@field start? number
local Wavelet = { noun = "a wavelet" }

function Wavelet:__call(t) return self.value_at(t) end

local wavelets = { public = {} }
local public = wavelets.public

local exp, pi = math.exp, math.pi

--- A family of pulses, each `shape(pi f0 (t - delay))`.
---@param name string
---@param shape fun(phase: number): number
---@return fun(f0: number, delay?: number): Wavelet
local function pulse(name, shape)
  return function(f0, delay)
    check.argument(f0, "the frequency of " .. name):positive()
    delay = check.argument(delay, "the delay of " .. name):otherwise(1.5 / f0, "number")
    return setmetatable({ frequency = f0, value_at = function(t) return shape(pi * f0 * (t - delay)) end }, Wavelet)
  end
end

local unit_peak = math.sqrt(2 * exp(1))

public.ricker = pulse("ricker", function(s) return (1 - 2 * s * s) * exp(-s * s) end)
public.gaussian = pulse("gaussian", function(s) return exp(-s * s) end)
public.gaussian_derivative = pulse("gaussian_derivative", function(s) return -unit_peak * s * exp(-s * s) end)

---@param samples Array
---@param interval number
---@param start number
---@return Wavelet
local function interpolated(samples, interval, start)
  local interpolate = native.interpolate_trace
  local function value_at(t, step) return interpolate(samples, interval, start, t, step) end
  return setmetatable({ value_at = value_at, samples = samples, interval = interval, start = start }, Wavelet)
end

---@param given Given
---@return Wavelet
local function from_file(given)
  local options = files.array_options(given, "interval", "start")
  local samples, interval, start = files.call(native.read_trace, options, given)
  if type(given.value) == "table" then
    interval = given:at("interval"):otherwise(interval, "positive")
    start = given:at("start"):otherwise(start, "number")
  end
  if interval == 0 then
    given:fail('needs the time between samples, which %s does not give; write sampled("%s", seconds)', options.file,
      options.file)
  end
  return interpolated(samples, interval, start)
end

--- A trace, interpolated within its band, and 0 outside its ends.
---@param values number[]|Array|string the samples, or their file
---@param interval? number seconds between samples; a file may give its own
---@param start? number the time of the first sample
---@return Wavelet
function public.sampled(values, interval, start)
  if type(values) == "string" then
    return from_file(files.argument("sampled", values, { interval = interval, start = start }))
  end
  local given = check.argument(values, "the trace given to sampled")
  local samples = given:list("a list of numbers or a file name", check.Given.number)
  if #samples == 0 then given:fail("is empty") end
  return interpolated(native.to_array(samples), check.argument(interval, "the interval of sampled"):positive(),
    check.argument(start, "the start of sampled"):otherwise(0, "number"))
end

---@param given Given
---@return Wavelet
function wavelets.read(given)
  local value = given.value
  if getmetatable(value) == Wavelet then return value end
  if type(value) == "function" then
    for name in pairs(public) do
      if value == _ENV[name] then given:fail("needs its arguments, as in %s(...)", name) end
    end
    return { value_at = function(t) return value(t) end }
  end
  if files.is_named(value) then return from_file(given) end
  return given:expected("ricker(f0), gaussian(f0), a function of time, a file, or sampled(values, interval)")
end

return wavelets
