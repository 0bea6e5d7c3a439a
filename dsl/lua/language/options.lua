-- The name=value words of the command line, as `option` hands them to the script.

local check = require("wavesmith.check")
local errors = require("wavesmith.errors")
local native = require("wavesmith.native")

local options = { public = {} }

---@type table<string, string>
options.given = {}

--- What each option that the script has asked for came to.
---@type table<string, string|number|boolean>
options.asked = {}

local truths = {
  ["true"] = true, yes = true, on = true, ["1"] = true, ["false"] = false, no = false, off = false, ["0"] = false,
}

---@param name string
---@param text string
---@param default any
---@return string|number|boolean
local function convert(name, text, default)
  if type(default) == "number" then
    local number = tonumber(text)
    if not number then
      errors.raise("the option %s is a number, such as %s, but was given '%s'", name, default, text)
    end
    return number
  elseif type(default) == "boolean" then
    if truths[text:lower()] == nil then
      errors.raise("the option %s is true or false, but was given '%s'", name, text)
    end
    return truths[text:lower()]
  end
  return text
end

--- With no default, the option is text and must be given.
---@generic T: string|number|boolean
---@param name string
---@param default? T
---@return T
function options.public.option(name, default)
  check.argument(name, "the name of the option"):text()
  if not check.find({ "nil", "number", "boolean", "string" }, type(default)) then
    check.argument(default, "the default of the option " .. name):expected("a number, text, true or false")
  end
  local text, value = options.given[name], default
  if text then
    value = convert(name, text, default)
  elseif default == nil then
    local typed = native.nearest(name, check.sorted_keys(options.given))
    errors.raise("this script needs %s=... on the command line%s", name,
      typed and (", and got %s=..."):format(typed) or "")
  end
  options.asked[name] = value
  return value
end

--- Refuses a name that no `option` asked for. While the script still runs, one that it spells out may yet be.
---@param script string
---@param still_running boolean
function options.refuse_unasked(script, still_running)
  local asked = check.sorted_keys(options.asked)
  for _, name in ipairs(check.sorted_keys(options.given)) do
    local may_come = still_running and (errors.scripts[script]:find(name, 1, true) or not native.nearest(name, asked))
    if options.asked[name] == nil and not may_come then
      errors.raise_at({ file = script, line = 0 }, "the script has no option '%s'; %s", name,
        check.suggest(name, asked))
    end
  end
end

---@return { name: string, text: string }[]
function options.record()
  local list = check.sorted_keys(options.asked)
  for k, name in ipairs(list) do
    local value = options.asked[name]
    local text = options.given[name] or tostring(value)
    if math.type(value) == "float" and tonumber(text) ~= value then text = ("%.17g"):format(value) end
    list[k] = { name = name, text = text }
  end
  return list
end

return options
