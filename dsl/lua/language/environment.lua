-- How Lua's own library differs for scripts: what they read is remembered for run.json, and modules are decoded like
-- the script and run anew with it.

local errors = require("wavesmith.errors")
local native = require("wavesmith.native")
local values = require("wavesmith.values")

local environment = {}

--- The text as Lua wants it, whichever way an editor saved it.
---@param text string
---@return string
local function normalise(text)
  local unit = ({ ["\xFF\xFE"] = "<I2", ["\xFE\xFF"] = ">I2" })[text:sub(1, 2)]
  if unit then text = text:gsub("..", function(pair) return utf8.char((unit:unpack(pair))) end) end
  return (text:gsub("^\xEF\xBB\xBF", ""):gsub("\r\n?", "\n"):gsub("^#", "--"))
end

---@param path string
---@return string
local function read_script(path)
  local stream <close>, fault = io.open(path, "rb")
  local text
  if stream then text, fault = stream:read("a") end
  if not text then
    errors.raise_at({ file = path, line = 0 }, "cannot read the script: %s", fault:match("[^:]*$"):match("%S.*"))
  end
  return text
end

---@param name string
---@param text? string nil reads the file `name`
---@return function
function environment.compile(name, text)
  local script = normalise(text or read_script(name))
  errors.scripts[name] = script
  if script:sub(1, 64):find("[\0\27]") then
    errors.raise_at({ file = name, line = 0 }, "this is not plain text, so it is no script; give the .lua file")
  end
  local chunk, fault = load(script, "@" .. name, "t", _G)
  if not chunk then
    local hint = fault:find("near '<\\[12]%d%d>'")
      and "; is there a curly quote, a long dash, a no-break space, or a name with letters other than A to Z?"
    error(fault .. (hint or ""), 0)
  end
  return chunk
end

local script_folder, modules = "", {}

--- Forgets what the last script read.
---@param name string the next one's
function environment.reset(name)
  for module in pairs(modules) do package.loaded[module] = nil end
  script_folder, modules, values.files = name:match("^.*/") or "", {}, {}
end

-- The script's folder is not put on package.path, where a ; or a ? in its name would be syntax.
package.searchers[2] = function(module)
  local path = script_folder .. module:gsub("%.", "/") .. ".lua"
  local beside <close> = io.open(path, "rb")
  if not beside then
    local found, tried = package.searchpath(module, package.path)
    if not found then return ("no file '%s'\n\t%s"):format(path, tried) end
    path = found
  end
  modules[module] = true
  return environment.compile(path), path
end

---@param library table
---@param name string of a function whose first argument is a path
local function remember_paths(library, name)
  local original = native.expose(library[name])
  local function remember(path, reads, result, ...)
    if result and reads and type(path) == "string" then values.files[path] = true end
    return result, ...
  end
  rawset(library, name, native.expose(function(...)
    local path, mode = ...
    return remember(path, name ~= "open" or not tostring(mode):find("^[wa]"), original(...))
  end))
end

for _, name in ipairs { "open", "lines", "input" } do remember_paths(io, name) end
remember_paths(_G, "loadfile")

rawset(_G, "dofile", native.expose(function(path) return environment.compile(tostring(path))() end, "dofile"))
rawset(os, "exit", function() errors.raise("a script cannot end the program; use return, or error(message)") end)

return environment
