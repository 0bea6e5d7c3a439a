-- Finds the line of each key in a script's table constructors, which Lua itself forgets.

local errors = require("wavesmith.errors")

---@class Entry
---@field line integer
---@field entries? table<string|integer, Entry> set if the value is a constructor
---@field variable? string set if the value starts with a name

---@class KeyLines
---@field by_line table<integer, Entry> the first argument of the first call on each line
---@field by_name table<string, Entry> constructors assigned to variables

local key_lines = {}

--- Where the string or comment that starts at `at` ends; nil if none starts there.
---@param text string
---@param at integer
---@return integer?
local function literal_end(text, at)
  local level = text:match("^%[(=*)%[", at) or text:match("^%-%-%[(=*)%[", at)
  if level then return select(2, text:find("]" .. level .. "]", at, true)) or #text end
  if text:find("^%-%-", at) then return (text:find("\n", at, true) or #text + 1) - 1 end
  local quote = text:match("^[\"']", at)
  while quote do
    at = text:find("[\\" .. quote .. "]", at + 1) or #text
    if at >= #text or text:sub(at, at) == quote then return at end
    at = at + 1
  end
  return nil
end

--- Gives each token but comments, with its line and where it ends.
---@param text string
---@return fun(): string?, integer, integer
local function tokens(text)
  local last, line = 0, 1
  return function()
    while true do
      local at = text:find("[^ \t\r]", last + 1)
      if not at then return nil, line, last end
      local token, first_line = text:match("^[%w_.]+", at) or text:sub(at, at), line
      local ends = token:find("^[-\"'[]") and literal_end(text, at)
      last = ends or at + #token - 1
      if ends then
        line = line + select(2, text:sub(at, last):gsub("\n", ""))
      elseif token == "\n" then
        line = line + 1
      end
      if token ~= "\n" and not (ends and token == "-") then return token, first_line, last end
    end
  end
end

---@param text string
---@return KeyLines
local function scan(text)
  local found, open = { by_line = {}, by_name = {} }, {}
  local previous, before_previous
  for token, line, last in tokens(text) do
    local table_ = open[#open]
    local entry -- the one whose value starts with this token
    if table_ and table_.fresh and token ~= "}" then
      table_.fresh, table_.current = false, { line = line }
      local key = token
      if not text:find("^%s*=[^=]", last + 1) then
        table_.count = table_.count + 1
        key, entry = table_.count, table_.current
      end
      table_.entries[key] = table_.entries[key] or table_.current
    elseif previous == "=" then
      entry = table_ and table_.current or { line = line }
      if not table_ and token == "{" then found.by_name[before_previous] = entry end
    end
    local callee = previous == "(" and before_previous or token == "{" and previous
    if (callee == "simulation" or callee == "with") and not found.by_line[line] then
      entry = { line = line }
      found.by_line[line] = entry
    end

    if token == "{" then
      open[#open + 1] = { entries = {}, fresh = true, count = 0, depth = 0 }
      if entry then entry.entries = open[#open].entries end
    elseif token == "}" then
      open[#open] = nil
    elseif entry then
      entry.variable = token
    end
    if table_ and (token == "(" or token == ")") then
      table_.depth = table_.depth + (token == "(" and 1 or -1)
    elseif table_ and table_.depth == 0 and (token == "," or token == ";") then
      table_.fresh = true
    end
    before_previous, previous = previous, token
  end
  return found
end

---@type table<string, KeyLines>
local by_text = {}

---@param file string
---@return KeyLines
local function lines_of(file)
  if not errors.scripts[file] then
    local stream <close> = io.open(file, "rb")
    errors.scripts[file] = stream and stream:read("a") or ""
  end
  local text = errors.scripts[file]
  by_text[text] = by_text[text] or scan(text)
  return by_text[text]
end

--- The table given to the `simulation` or `with` that is called at `place`.
---@param place Place
---@return Entry?
function key_lines.argument(place)
  local by_line = lines_of(place.file).by_line
  return by_line[place.line] or by_line[place.line + 1]
end

---@param file string
---@param entry Entry
---@param key any
---@return Entry?
function key_lines.member(file, entry, key)
  local written = entry.variable and lines_of(file).by_name[entry.variable] or entry
  return written.entries and written.entries[key]
end

return key_lines
