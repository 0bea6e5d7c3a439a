-- Hands Lua's values to the builder, as trees in which each value knows its line.

local key_lines = require("wavesmith.key_lines")
local native = require("wavesmith.native")
local order = require("wavesmith.order")
local random = require("wavesmith.random")

---@class Tree

local values = {}

--- The paths that the script has read, as a set.
---@type table<string, true>
values.files = {}

--- Where a table was made, if not where it is used; and what a message calls a function that is no value to give.
---@type table<table, Place>, table<function, string>
values.places, values.misused = setmetatable({}, { __mode = "k" }), {}

--- Notes where a table was made, for messages about it.
---@param made table
---@param place? Place
---@return table made
function values.placed(made, place)
  values.places[made] = place
  return made
end

-- By their references, for as long as a tree holds them.
local originals, last_reference = setmetatable(native.originals, { __mode = "v" }), 0

--- A table of data, and not one of the language's own objects.
---@param value any
---@return boolean
function values.is_plain(value)
  local class = getmetatable(value)
  return type(value) == "table" and not (type(class) == "table" and class.noun)
end

--- A value as a message shows it.
---@param value any
---@return string
function values.show(value)
  if type(value) == "string" then return ('"%.60s"'):format(value) end
  if type(value) == "number" then return value ~= value and "NaN" or ("%.10g"):format(value) end
  if value == nil or type(value) == "boolean" then return tostring(value) end
  local class = getmetatable(value)
  return type(class) == "table" and class.noun or "a " .. type(value)
end

--- Its own entries, and those that it inherits through __index.
---@param map table
---@return table entries, string? fault
local function flatten(map)
  local class = getmetatable(map)
  local base = type(class) == "table" and not class.noun and class.__index
  if not base then return map end
  if type(base) ~= "table" then return map, "a table whose __index is a function, so that its keys are unknown" end
  local entries = {}
  for key, value in next, (flatten(base)) do entries[key] = key ~= "__index" and value or nil end
  for key, value in next, map do entries[key] = value end
  return entries
end

---@param keys any[] in order
---@return string? fault
local function find_bad_key(keys)
  for k, key in ipairs(keys) do
    if type(key) ~= "string" and key ~= k then
      return math.type(key) == "integer" and key > k and ("a list with a gap: item %d is nil"):format(k)
        or ("a table with the key %s; lists count from 1"):format(values.show(key))
    end
  end
  return nil
end

--- The first letters that name its parameters, with - for a longer name.
---@param f function
---@return string
local function parameters(f)
  local letters = ""
  for k = 1, debug.getinfo(f, "u").nparams do letters = letters .. (debug.getlocal(f, k) or ""):gsub("^..+", "-") end
  return letters
end

local put

---@param made table<any, lightuserdata|false> what each table and function has become; false while it is under way
---@param parent lightuserdata
---@param map table
---@param keys any[]
local function put_members(made, parent, map, keys, file, line, entry)
  for _, key in ipairs(keys) do
    local own = entry and key_lines.member(file, entry, key)
    put(made, parent, type(key) == "string" and key or nil, map[key], file, own and own.line or line, own)
  end
end

--- `entry` has the lines of the value's keys, if it is written out in the script.
function put(made, parent, key, value, file, line, entry)
  local kind, class = type(value), getmetatable(value)
  if kind == "string" then value = value:gsub("%z", "\1") end -- so that it is refused, and not cut short
  if kind == "string" or kind == "number" or kind == "boolean" then
    return native.put(parent, key, file, line, 0, kind, value)
  elseif made[value] then
    return native.put(parent, key, file, line, 0, "same", made[value])
  end
  if values.places[value] then file, line, entry = values.places[value].file, values.places[value].line, nil end
  last_reference = last_reference + 1
  originals[last_reference] = value
  local reference, holds_itself = last_reference, made[value] == false
  local function finish(...)
    made[value] = native.put(parent, key, file, line, reference, ...)
    return made[value]
  end

  class = type(class) == "table" and class or {}
  local array = not class.noun and native.to_array(value)
  if array then
    if array ~= value then made[array] = false end -- which keeps it alive
    return finish("array", array, array ~= value)
  elseif class.as_value then
    return finish(class.as_value(value))
  elseif kind == "function" and not values.misused[value] then
    return finish(kind, nil, parameters(value), random.next_seed())
  elseif kind ~= "table" or class.noun and not class.is_data or holds_itself then
    return finish("other", values.misused[value] or holds_itself and "a table that holds itself" or values.show(value))
  end
  local map, fault = flatten(value)
  local keys = order.keys(map)
  fault = fault or find_bad_key(keys)
  if fault then return finish("other", fault) end
  local own = native.put(parent, key, file, line, reference, kind)
  made[value] = false
  put_members(made, own, map, keys, file, line, entry)
  made[value] = own
  return own
end

--- The items of a list, or the entries of a table.
---@param map table
---@param place? Place
---@param entry? Entry
---@return Tree
function values.tree(map, place, entry)
  local made, file, line = {}, place and place.file, place and place.line
  local tree, root = native.new_tree(made, file, line)
  put_members(made, root, map, order.keys(map), file, line, entry)
  return tree
end

--- The same for the options of a function, which may be left out.
---@param options any
---@param user string
---@param more? table other entries to add
---@return Tree?
function values.options(options, user, more)
  if options == nil and not more then return nil end
  if options ~= nil and not values.is_plain(options) then
    error(("the options of %s must be a table, not %s"):format(user, values.show(options)), 0)
  end
  local entries = {}
  for key, value in next, (flatten(options or {})) do entries[key] = value end
  for key, value in next, more or {} do
    if entries[key] ~= nil then error(("%s has no option '%s'"):format(user, key), 0) end
    entries[key] = value
  end
  return values.tree(entries)
end

--- Adds these to a list of the library's. They stay valid until the next such call.
---@param list lightuserdata
function values.give(list, ...)
  values.given = {}
  for k = 1, select("#", ...) do
    local value = select(k, ...)
    if value == nil then break end
    put(values.given, list, nil, value)
  end
end

values.flatten = flatten
return values
