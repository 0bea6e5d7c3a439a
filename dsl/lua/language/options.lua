-- The name=value words of the command line, as `option` hands them to the script.

local check = require("wavesmith.check")
local errors = require("wavesmith.errors")
local native = require("wavesmith.native")
local order = require("wavesmith.order")

local public = {}
local options = { public = public }

---@type table<string, string>
options.given = {}

--- What each option that the script has asked for came to.
---@type table<string, string|number|boolean>
options.asked = {}

local is_simple = { ["nil"] = true, number = true, boolean = true, string = true }
local truths = {
  ["true"] = true, yes = true, on = true, ["1"] = true, ["false"] = false, no = false, off = false, ["0"] = false,
}

---@param name string
---@param text string
---@param default any
---@return string|number|boolean
local function convert(name, text, default)
  if type(default) == "number" then
    return tonumber(text)
      or errors.raise("the option %s is a number, such as %s, but was given '%s'", name, default, text)
  elseif type(default) == "boolean" then
    if truths[text:lower()] == nil then
      errors.raise("the option %s is true or false, but was given '%s'", name, text)
    end
    return truths[text:lower()]
  end
  return text
end

--- Reads name=value from the command line, as a number, text or boolean like the default.
--- With no default it is text, and must be given.
---@param name string
---@param default? nil
---@return string
---@overload fun(name: string, default: number): number
---@overload fun(name: string, default: string): string
---@overload fun(name: string, default: boolean): boolean
function public.option(name, default)
  if options.asked[name] == nil then check.argument(name, "the name of the option"):text() end
  if not is_simple[type(default)] then
    check.argument(default, "the default of the option " .. name):expected("a number, text, true or false")
  end
  local text, value = options.given[name], default
  if text then
    value = convert(name, text, default)
  elseif default == nil then
    local _, typed = native.suggest(name, order.keys(options.given))
    errors.raise("this script needs %s=... on the command line%s", name,
      typed and (", and got %s=..."):format(typed) or "")
  end
  options.asked[name] = value
  return value
end

---@class Overrides
---@field order? integer
---@field dt? number
---@field spacing? number
---@field refinement? integer
---@field place? Place

--- Takes order, dt and spacing for the simulation itself, unless the script asks for them.
---@param script string
---@param is_asked_later fun(name: string): boolean
---@return Overrides
function options.take_overrides(script, is_asked_later)
  local overrides = {}
  for _, name in ipairs { "order", "dt", "spacing" } do
    local text = options.given[name]
    if text and options.asked[name] == nil and not is_asked_later(name) then
      local value = tonumber(text) or 0
      if not (value > 0 and value < math.huge) or name == "order" and (value % 2 ~= 0 or value > 16) then
        errors.raise_at({ file = script, line = 0 }, "%s must be %s, not '%s'%s", name,
          name == "order" and "an even number from 2 to 16" or "a number above 0", text,
          text:find(",") and "; only check and compare take lists" or "")
      end
      overrides[name], options.asked[name] = value, value
    end
  end
  return overrides
end

--- Refuses a name that no `option` asked for, unless `may_be_asked_later` allows it.
---@param script string
---@param may_be_asked_later fun(name: string, is_misspelt: boolean): any
function options.refuse_unasked(script, may_be_asked_later)
  for _, name in ipairs(order.keys(options.given)) do
    local advice, nearest = native.suggest(name, order.keys(options.asked))
    if options.asked[name] == nil and not may_be_asked_later(name, nearest ~= nil) then
      local other_advice, override = native.suggest(name, { "order", "dt", "spacing" })
      if override == name then
        advice = "it can be set without one only where the script returns its simulation, and runs none"
      elseif override and not nearest then
        advice = other_advice
      elseif not order.keys(options.asked)[1] then
        advice = "it declares none, so it takes only order, dt and spacing"
      end
      errors.raise_at({ file = script, line = 0 }, "the script has no option '%s'; %s", name, advice)
    end
  end
end

--- The text that gives each option its value again.
---@return table<string, string>
function options.record()
  local texts = {}
  for name, value in pairs(options.asked) do
    local is_rounded = math.type(value) == "float" and tonumber(tostring(value)) ~= value
    texts[name] = is_rounded and ("%.17g"):format(value) or tostring(value)
  end
  for name, text in pairs(options.given) do texts[name] = text end
  return texts
end

return options
