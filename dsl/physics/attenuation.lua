-- Attenuation by standard linear solids. At angular frequency w a modulus is
--
--   M(w) = M_relaxed (1 + sum of y[l] i w / (w[l] + i w)),
--
-- with one relaxation frequency w[l] a mechanism for the whole model, and strengths y[l] that follow each cell's Q.

local check = require("wavesmith.check")
local parts = require("wavesmith.physics.parts")

---@class Attenuation
---@field rates number[] w[l]
---@field reference? number angular; with none, the model's speeds are the unrelaxed ones
---@field series? number[][] y[l] is the sum over n of series[n][l] / Q^n
---@field strengths? table<"p"|"bulk"|"s", number[]> y[l], where the user gave relaxation times

local attenuation = {}

local MAX_MECHANISMS, SERIES_TERMS, FITTED_FREQUENCIES = 5, 4, 25

--- The real and the imaginary part of i w / (rate + i w).
---@param w number
---@param rate number
---@return number, number
local function response(w, rate)
  local size = w * w + rate * rate
  return w * w / size, w * rate / size
end

---@param a Term[]
---@param b Term[]
---@return Term
local function dot(a, b)
  local sum = 0
  for k = 1, #a do sum = sum + a[k] * b[k] end
  return sum
end

--- The weights with which the columns come nearest to the target, from the normal equations.
---@param columns number[][]
---@param target number[]
---@return number[]
local function least_squares(columns, target)
  local size, rows = #columns, {}
  for i, column in ipairs(columns) do
    rows[i] = { [size + 1] = dot(column, target) }
    for j = 1, size do rows[i][j] = dot(column, columns[j]) * (i == j and 1 + 1e-10 or 1) end
  end
  for i, pivot in ipairs(rows) do
    for _, row in ipairs(rows) do
      local factor = row == pivot and 0 or row[i] / pivot[i]
      for j = 1, size + 1 do row[j] = row[j] - factor * pivot[j] end
    end
  end
  local weights = {}
  for i, row in ipairs(rows) do weights[i] = row[size + 1] / row[i] end
  return weights
end

---@param columns number[][]
---@param weights number[]
---@return number[]
local function combine(columns, weights)
  local sum = {}
  for l, column in ipairs(columns) do
    for k, value in ipairs(column) do sum[k] = (sum[k] or 0) + weights[l] * value end
  end
  return sum
end

--- Constant Q asks that sum(y Im) = (1 + sum(y Re)) / Q across the band. This solves it a power of 1 / Q at a time.
---@param rates number[]
---@param band number[] angular
---@param terms integer
---@return number[][] series, number misfit of the first term, or math.huge if a mechanism would add energy
local function fit(rates, band, terms)
  local real, imaginary, target, series = {}, {}, {}, {}
  for l = 1, #rates do real[l], imaginary[l] = {}, {} end
  for k = 1, FITTED_FREQUENCIES do
    local w = band[1] * (band[2] / band[1]) ^ ((k - 1) / (FITTED_FREQUENCIES - 1))
    for l, rate in ipairs(rates) do real[l][k], imaginary[l][k] = response(w, rate) end
    target[k] = 1
  end
  for n = 1, terms do
    series[n] = least_squares(imaginary, target)
    target = combine(real, series[n])
  end
  local misfit = 0
  for _, value in ipairs(combine(imaginary, series[1])) do misfit = math.max(misfit, math.abs(value - 1)) end
  return series, math.min(table.unpack(series[1])) > 0 and misfit or math.huge
end

--- Relaxation frequencies evenly spaced in their logarithm about the middle of the band, as far apart as fits best.
---@param count integer
---@param band number[] angular
---@return number[]
local function spread(count, band)
  local middle, width = math.sqrt(band[1] * band[2]), math.log(band[2] / band[1])
  local best, least = nil, math.huge
  for trial = 0, count > 1 and 30 or 0 do
    local gap, rates = width / count + 0.05 * (trial + 1), {}
    for l = 1, count do rates[l] = middle * math.exp(gap * (l - (count + 1) / 2)) end
    local _, misfit = fit(rates, band, 1)
    if not best or misfit < least then best, least = rates, misfit end
  end
  return best
end

---@param given Given a list of { tau_sigma =, tau_p = or tau_bulk =, tau_s = }
---@param moduli string[]
---@return number[] rates, table<string, number[]> strengths
local function from_relaxation_times(given, moduli)
  local rates, strengths, keys = {}, {}, { "tau_sigma" }
  for k, name in ipairs(moduli) do keys[k + 1], strengths[name] = "tau_" .. name, {} end
  given:list("a list", function(mechanism)
    local tau_sigma = mechanism:table(keys):at("tau_sigma"):positive()
    table.insert(rates, 1 / tau_sigma)
    for _, name in ipairs(moduli) do
      local tau = mechanism:at("tau_" .. name)
      if tau:positive() < tau_sigma then tau:fail("must be at least tau_sigma, or waves would grow") end
      table.insert(strengths[name], (tau.value / tau_sigma - 1) / #given.value)
    end
  end)
  return rates, strengths
end

--- Reads the options of a physics with attenuation.
---@param name string
---@param options any
---@param has_shear boolean
---@return Attenuation
function attenuation.read(name, options, has_shear)
  local given = check.argument(options, name):table { "reference", "band", "mechanisms" }
  local function angular(frequency) return 2 * math.pi * frequency:positive() end
  local reference, mechanisms = given.value.reference and angular(given:at("reference")), given:at("mechanisms")
  local listed = check.is_plain(mechanisms.value) and mechanisms.value
  if listed and (#listed < 1 or #listed > MAX_MECHANISMS) then mechanisms:fail("must list 1 to %d", MAX_MECHANISMS) end

  if listed and check.is_plain(listed[1]) then
    local first = has_shear and listed[1].tau_bulk and "bulk" or "p"
    if given.value.band then given:at("band"):fail("has no use when the relaxation times are given; leave it out") end
    if reference and first == "bulk" then
      given:at("reference"):fail("cannot go with tau_bulk; leave it out, and give the unrelaxed speeds")
    end
    local rates, strengths = from_relaxation_times(mechanisms, { first, has_shear and "s" or nil })
    return { rates = rates, strengths = strengths, reference = reference }
  end

  local count = listed and #listed or mechanisms:otherwise(3, "integer", 1, MAX_MECHANISMS)
  local band = given:at("band"):otherwise(nil, "list", "{ lowest, highest }, in Hz", angular)
  if band and (#band ~= 2 or band[1] > band[2]) then given:at("band"):fail("must be { lowest, highest }, in Hz") end
  if not (band or reference) then
    given:fail("needs reference, the frequency in Hz at which the model's speeds hold")
  end
  -- One mechanism cannot be flat, so by default it is made exact at the reference.
  band = band or count == 1 and { reference, reference } or { reference / 5, reference * 5 }
  local rates = listed and mechanisms:list("a list of frequencies", angular) or spread(count, band)
  local series, misfit = fit(rates, band, SERIES_TERMS)
  if misfit == math.huge then mechanisms:fail("lie too close together for this band; use fewer, or widen it") end
  return { rates = rates, series = series, reference = reference or math.sqrt(band[1] * band[2]) }
end

--- The strength y[l] of each mechanism for a quality factor; none where that is 0.
---@param model Attenuation
---@param quality Term
---@return Term[]
function attenuation.strengths(model, quality)
  local loss, strengths = parts.inverse(quality), {}
  for l = 1, #model.rates do
    local y = 0
    for n = SERIES_TERMS, 1, -1 do y = (y + model.series[n][l]) * loss end
    strengths[l] = max(y, 0)
  end
  return strengths
end

--- Declares the quality factor of the waves that travel at `speed`. It may be 0 where they do not exist.
---@param name string
---@param speed Expression
---@param default? number
---@return Expression
function attenuation.quality(name, speed, default)
  local quality = material(name, { min = 0, default = default })
  ensure(max(le(2, quality), eq(speed, 0)), ("%s must be at least 2 where %s is not 0: it is Q, not 1 / Q, and a large "
    .. "one, such as 1e6, means no loss"):format(name, speed.name))
  return quality
end

--- The unrelaxed modulus, and at 1, 2, ... what each mechanism takes from it as it relaxes.
---@param model Attenuation
---@param modulus Term rho times the squared speed
---@param strengths Term[]
---@return Term[]
function attenuation.moduli(model, modulus, strengths)
  local total, real, imaginary = 1, 1, 0
  for l, y in ipairs(strengths) do
    local re, im = response(model.reference or 1, model.rates[l])
    total, real, imaginary = total + y, real + re * y, imaginary + im * y
  end
  -- The phase speed is 1 / Re sqrt(rho / M).
  local squared = real^2 + imaginary^2
  local relaxed = modulus * (model.reference and (sqrt(squared) + real) / (2 * squared) or 1 / total)
  local moduli = { unrelaxed = relaxed * total }
  for l, y in ipairs(strengths) do moduli[l] = relaxed * y end
  return moduli
end

return attenuation
