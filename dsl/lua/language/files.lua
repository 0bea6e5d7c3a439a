-- Files that a script names: checks the options for reading them, and remembers them for run.json.

local check = require("wavesmith.check")
local errors = require("wavesmith.errors")
local native = require("wavesmith.native")

local Given = check.Given

local files = { public = {} }

--- The paths read so far, as a set. No result replaces them.
---@type table<string, true>
files.read = native.files_read

--- Whether a value is a file name, or a table of `file` and options.
---@param value any
---@return boolean
function files.is_named(value)
  return type(value) == "string" or check.is_plain(value) and (value.file ~= nil or type(next(value)) == "string")
end

--- For a function that takes the path apart from its options.
---@param user string
---@param path any
---@param options any
---@return Given
function files.argument(user, path, options)
  local merged = { file = check.argument(path, "the path given to " .. user):text() }
  if options ~= nil and not check.is_plain(options) then
    check.argument(options, "the options of " .. user):expected("a table")
  end
  if options and options.file ~= nil then
    check.argument(options, "the options of " .. user):fail("cannot name another file")
  end
  for key, value in pairs(options or {}) do merged[key] = value end
  return check.argument(merged, user)
end

---@param given Given
---@param read fun(item: Given): number
---@return number[]?
local function numbers(given, read)
  if given.value == nil then return nil end
  if type(given.value) ~= "number" then
    local list = given:list("a list of numbers", read)
    if #list == 0 or #list > native.limits.rank then given:fail("must have 1 to %d numbers", native.limits.rank) end
    return list
  end
  local list = {}
  for k = 1, native.limits.rank do list[k] = read(given) end
  return list
end

---@param given Given
---@return number?
local function scale_of(given)
  local scale = given:at("scale"):otherwise(nil, "number")
  if scale == 0 then given:at("scale"):fail("cannot be 0") end
  return scale
end

--- The options of the runtime's array reader.
---@param given Given
---@param ... string other keys that may be there
---@return table
function files.array_options(given, ...)
  if type(given.value) == "string" then return { file = given:text() } end
  given:table { "file", "format", "type", "byte_order", "shape", "transpose", "scale", ... }
  local shape = given:at("shape")
  return {
    file = given:at("file"):text(),
    format = given:at("format"):otherwise(nil, "text"),
    type = given:at("type"):otherwise(nil, "text"),
    byte_order = given:at("byte_order"):otherwise(nil, "text"),
    shape = type(shape.value) == "number" and { shape:integer(1) }
      or numbers(shape, function(size) return size:integer(1) end),
    transpose = given:at("transpose"):otherwise(false, "boolean"),
    scale = scale_of(given),
    resample = given:at("resample"):otherwise(false, "boolean"),
    node_for_node = given:at("resample").value == false,
    spacing = numbers(given:at("spacing"), Given.positive),
    origin = numbers(given:at("origin"), Given.number),
  }
end

--- Calls one of the runtime's readers, whose faults are then reported at the line that names the file.
---@param reader function
---@param options table
---@param given Given
---@return any ...
function files.call(reader, options, given)
  files.read[options.file] = true
  return table.unpack(errors.within(given:place(), function() return { reader(options) } end))
end

--- The points in a file, in one group a shot.
---@param given Given
---@param dimensions integer
---@param ... string other keys that may be there
---@return number[][][]
function files.point_groups(given, dimensions, ...)
  local options = { dimensions = dimensions }
  if type(given.value) == "string" then
    options.file = given:text()
  else
    given:table { "file", "x", "y", "z", "shot", "scale", ... }
    options.file, options.scale = given:at("file"):text(), scale_of(given)
    for _, key in ipairs { "x", "y", "z", "shot" } do
      local column = given:at(key)
      if column.value ~= nil and (key == "y" and dimensions < 3 or key == "z" and dimensions < 2) then
        column:fail("is no axis of a %dD grid, which has %s", dimensions, dimensions == 1 and "x" or "x and z")
      end
      options[key] = type(column.value) == "string" and column:text() or column:otherwise(nil, "integer", 1)
    end
  end
  return files.call(native.read_points, options, given)
end

---@param path string
---@param options? table format, type, byte_order, shape, transpose, scale
---@return Array
function files.public.read_array(path, options)
  local given = files.argument("read_array", path, options)
  return files.call(native.read_array, files.array_options(given), given)
end

--- A path that starts at the folder of the script that says it.
---@param path string
---@return string
function files.public.here(path)
  check.argument(path, "the path given to here"):text()
  local place = errors.here()
  if path:sub(1, 1) == "/" or not place then return path end
  return (place.file:match("^.*/") or "") .. path
end

return files
