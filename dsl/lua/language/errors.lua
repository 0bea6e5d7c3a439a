-- Errors are reported at the user's line, however deep in our own modules they are found.

---@class Place
---@field file string
---@field line integer

local errors = {}

--- The text of every script met so far, by file name; false until it is needed.
---@type table<string, string|false>
errors.scripts = {}

---@type Place?
local context

---@param message string
---@return boolean
local function has_place(message)
  for file in pairs(errors.scripts) do
    if message:sub(1, #file + 1) == file .. ":" then return true end
  end
  return false
end

--- Runs `f`. Its errors are reported at `place`, unless they arise in a function of the user's.
---@param place Place
---@param f function
---@return any
function errors.within(place, f, ...)
  local outer = context
  context = place
  local _ <close> = setmetatable({}, { __close = function() context = outer end })
  local results = table.pack(f(...)) -- no tail call, so that `here` finds this frame
  return table.unpack(results, 1, results.n)
end

--- The innermost line of the user's that is running.
---@return Place?
function errors.here()
  for level = 2, 200 do
    local frame = debug.getinfo(level, "Slf")
    if not frame then break end
    if frame.func == errors.within then return context end
    if frame.source:sub(1, 1) == "@" then
      local file = frame.source:sub(2)
      errors.scripts[file] = errors.scripts[file] or false
      return { file = file, line = frame.currentline }
    end
  end
  return context
end

---@param place Place?
---@param message string
---@return string
local function placed(place, message)
  if not place then return message end
  return place.file .. (place.line > 0 and ":" .. place.line or "") .. ": " .. message
end

---@param place Place?
---@param format string
function errors.raise_at(place, format, ...) error(placed(place, format:format(...)), 0) end

---@param format string
function errors.raise(format, ...) errors.raise_at(errors.here(), format, ...) end

--- Lua shortens a long file name in its own messages to "...tail".
---@param message string
---@return string
local function with_whole_name(message)
  local tail, rest = message:match("^%.%.%.(.-)(:%d+:.*)$")
  for file in pairs(tail and errors.scripts or {}) do
    if file:sub(-#tail) == tail then return file .. rest end
  end
  return message
end

--- Gives any error, at the moment it is raised, the form "file:line: what is wrong".
---@param fault any
---@return string
function errors.explain(fault)
  local place = errors.here()
  local message = with_whole_name(tostring(fault))
  if has_place(message) then return message end
  return placed(place, message)
end

return errors
