-- Checks what the user wrote. A Given is a value that knows its name and its line.

local errors = require("wavesmith.errors")
local native = require("wavesmith.native")
local key_lines = require("wavesmith.key_lines")

local check = {}

---@class Given
---@field value any
---@field private parent? Given
---@field private key? any
---@field private label? string
---@field private origin? Place
---@field private entry? Entry
local Given = {}
Given.__index = Given

--- An argument of the function that the user is calling.
---@param value any
---@param label string
---@return Given
function check.argument(value, label) return setmetatable({ value = value, label = label }, Given) end

--- The table of the `simulation` or `with` that the user is calling, whose keys have lines of their own.
---@param value any
---@param label string
---@return Given
function check.keys(value, label)
  local origin = errors.here()
  local entry = origin and key_lines.argument(origin)
  return setmetatable({ value = value, label = label, origin = origin, entry = entry, bare = true }, Given)
end

--- A value as a message shows it.
---@param value any
---@return string
function check.show(value)
  if type(value) == "string" then return ('"%s"'):format(#value > 60 and value:sub(1, 60) .. "..." or value) end
  if type(value) == "number" then return value ~= value and "NaN" or ("%.10g"):format(value) end
  if value == nil or type(value) == "boolean" then return tostring(value) end
  if native.is_array(value) then return "an array" end
  local class = getmetatable(value)
  return class and class.noun or "a " .. type(value)
end

--- "a, b and c"
---@param names string[]
---@param last_word? string
---@return string
function check.join(names, last_word)
  if #names < 2 then return names[1] or "none" end
  return ("%s %s %s"):format(table.concat(names, ", ", 1, #names - 1), last_word or "and", names[#names])
end

--- The end of a message about a name that is not among `names`.
---@param name any
---@param names string[]
---@return string
function check.suggest(name, names)
  local nearest = type(name) == "string" and native.nearest(name, names)
  if nearest then return ("did you mean '%s'?"):format(nearest) end
  return #names == 0 and "there are none" or "use " .. check.join(names, "or")
end

--- The keys of a table, in an order that is the same in every run.
---@param map table
---@return any[]
function check.sorted_keys(map)
  local keys = {}
  for key in pairs(map) do keys[#keys + 1] = key end
  table.sort(keys, function(a, b) return tostring(a) < tostring(b) end)
  return keys
end

---@param list any[]
---@param value any
---@return integer?
function check.find(list, value)
  for k, item in ipairs(list) do
    if item == value then return k end
  end
  return nil
end

--- A table with no metatable: data, and not one of the language's own objects.
---@param value any
---@return boolean
function check.is_plain(value)
  local class = getmetatable(value)
  return type(value) == "table" and not (class and class.noun)
end

---@param key any
---@return Given
function Given:at(key)
  local value
  if self.value ~= nil then value = self.value[key] end
  local entry = self.entry and key_lines.member(self.origin.file, self.entry, key)
  return setmetatable({ value = value, parent = self, key = key, origin = self.origin, entry = entry }, Given)
end

---@return string
function Given:name()
  if not self.parent then return self.label end
  if self.parent.bare then return tostring(self.key) end
  return self.parent:name() .. (type(self.key) == "string" and "." .. self.key or "[" .. tostring(self.key) .. "]")
end

---@return Place?
function Given:place()
  if self.entry then return { file = self.origin.file, line = self.entry.line } end
  return self.parent and self.parent:place() or self.origin or errors.here()
end

--- Refuses the value. The message goes on from its name.
---@param format string
function Given:fail(format, ...) errors.raise_at(self:place(), "%s %s", self:name(), format:format(...)) end

---@param wanted string
function Given:expected(wanted)
  if self.value == nil then self:fail("is missing; give %s", wanted) end
  self:fail("must be %s, not %s", wanted, check.show(self.value))
end

--- `self:method(...)`, or `default` if no value is given.
---@param default any
---@param method string
---@return any
function Given:otherwise(default, method, ...)
  if self.value == nil then return default end
  return self[method](self, ...)
end

---@return number
function Given:number()
  if type(self.value) ~= "number" or self.value - self.value ~= 0 then self:expected("a finite number") end
  return self.value
end

---@return number
function Given:positive()
  if type(self.value) ~= "number" or self:number() <= 0 then self:expected("a number above 0") end
  return self.value
end

---@param least integer
---@param most? integer
---@return integer
function Given:integer(least, most)
  most = most or 2000000000
  local whole = type(self.value) == "number" and math.tointeger(self.value)
  if not whole or whole < least or whole > most then
    self:expected(("a whole number from %d to %d"):format(least, most))
  end
  return whole
end

---@return boolean
function Given:boolean()
  if type(self.value) ~= "boolean" then self:expected("true or false") end
  return self.value
end

---@return string
function Given:text()
  if type(self.value) ~= "string" or self.value == "" then self:expected("text in quotes") end
  if self.value:find("[\0-\31]") then
    self:fail("holds a control character; a backslash is written \\\\ between quotes")
  end
  return self.value
end

---@return function
function Given:callable()
  if type(self.value) ~= "function" then self:expected("a function") end
  return self.value
end

---@param words string[]
---@return string
function Given:one_of(words)
  if type(self.value) ~= "string" then self:expected(check.join(words, "or") .. " in quotes") end
  if not check.find(words, self.value) then
    self:fail("cannot be %s; %s", check.show(self.value), check.suggest(self.value, words))
  end
  return self.value
end

--- A table with no keys but these.
---@param keys string[]
---@param noun? string what the keys are, for the message
---@return Given self
function Given:table(keys, noun)
  if not check.is_plain(self.value) then self:expected("a table of " .. check.join(keys)) end
  for _, key in ipairs(check.sorted_keys(self.value)) do
    if type(key) ~= "string" then
      self:fail("holds a value with no name; write name = value, with the names %s", check.join(keys))
    elseif not check.find(keys, key) then
      errors.raise_at(self:at(key):place(), "%s has no %s '%s'; %s", self:name(), noun or "key", key,
        check.suggest(key, keys))
    end
  end
  return self
end

--- What `read` makes of each item of a list.
---@generic T
---@param wanted string
---@param read fun(item: Given): T
---@return T[]
function Given:list(wanted, read)
  if not native.is_array(self.value) then
    if not check.is_plain(self.value) then self:expected(wanted) end
    local count, last = 0, 0
    for key in pairs(self.value) do
      if math.type(key) ~= "integer" or key < 1 then
        self:fail("must be %s, but has the key %s; lists count from 1", wanted, check.show(key))
      end
      count, last = count + 1, math.max(last, key)
    end
    if count < last then self:fail("has a gap: one of its %d items is nil", last) end
  end
  local items = {}
  for k = 1, #self.value do items[k] = read(self:at(k)) end
  return items
end

--- One number an axis.
---@param axes string[]
---@param read? fun(item: Given): number
---@return number[]
function Given:vector(axes, read)
  read = read or Given.number
  if #axes == 1 and type(self.value) == "number" then return { read(self) } end
  local wanted = ("{ %s }"):format(table.concat(axes, ", "))
  if check.is_plain(self.value) and type(next(self.value)) == "string" then
    self:table(axes, "axis")
    local values = {}
    for k, axis in ipairs(axes) do values[k] = read(self:at(axis)) end
    return values
  end
  local values = self:list(wanted, read)
  if #values ~= #axes then
    self:fail("must be %s on this %dD grid, but has %d number%s", wanted, #axes, #values, #values == 1 and "" or "s")
  end
  return values
end

--- One number for all axes, or one for each.
---@param axes string[]
---@param read fun(item: Given): number
---@return number[]
function Given:per_axis(axes, read)
  if type(self.value) == "table" then return self:vector(axes, read) end
  local values = {}
  for k = 1, #axes do values[k] = read(self) end
  return values
end

--- The optional table of options of the function that the user is calling.
---@param options any
---@param user string
---@param keys string[]
---@return Given
function check.options(options, user, keys)
  return check.argument(options == nil and {} or options, user):table(keys, "option")
end

check.Given = Given
return check
