-- The builder's checks, for the arguments of the language's functions and of the stock physics.

local errors = require("wavesmith.errors")
local native = require("wavesmith.native")
local values = require("wavesmith.values")

local check = { is_plain = values.is_plain }

--- A value that knows its name.
---@class Given
---@field value any
---@field name string
local Given = {}
Given.__index = Given
check.Given = Given

---@param value any
---@param name string
---@return Given
function check.argument(value, name) return setmetatable({ value = value, name = name }, Given) end

---@param given Given
---@param kind string
---@return any value
local function require_that(given, kind, ...)
  native.check(values.tree { given.value }, given.name, kind, ...)
  return given.value
end

---@param key string|integer
---@return Given
function Given:at(key)
  return check.argument(self.value[key], (type(key) == "string" and "%s.%s" or "%s[%d]"):format(self.name, key))
end

--- Refuses the value. The message goes on from its name.
---@param format string
function Given:fail(format, ...) errors.raise("%s %s", self.name, format:format(...)) end

---@param wanted string
function Given:expected(wanted) require_that(self, "expected", wanted) end

--- `self:method(...)`, or `default` if no value is given.
---@param default any
---@param method string
---@return any
function Given:otherwise(default, method, ...)
  if self.value == nil then return default end
  return self[method](self, ...)
end

---@return number
function Given:number() return require_that(self, "number") end

---@return number
function Given:positive() return require_that(self, "positive") end

---@param least integer
---@param most integer
---@return integer
function Given:integer(least, most) return math.tointeger(require_that(self, "integer", least, most)) end

---@return string
function Given:text() return require_that(self, "text") end

--- A table with no keys but these.
---@param keys string[]
---@param noun? string what the keys are, for the message
---@return Given self
function Given:table(keys, noun)
  require_that(self, "table", keys, noun or "key")
  return self
end

--- What `read` makes of each item of a list.
---@generic T
---@param wanted string
---@param read fun(item: Given): T
---@return T[]
function Given:list(wanted, read)
  local items = {}
  for k = 1, #require_that(self, "list", wanted) do items[k] = read(self:at(k)) end
  return items
end

--- One number an axis.
---@param axes string[]
---@return number[]
function Given:vector(axes)
  local value, numbers = require_that(self, "vector", #axes), {}
  for k, axis in ipairs(axes) do numbers[k] = type(value) == "number" and value or value[k] or value[axis] end
  return numbers
end

return check
