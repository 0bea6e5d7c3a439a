-- Expressions: what arithmetic on fields and materials gives. On numbers it is plain arithmetic.

local errors = require("wavesmith.errors")
local native = require("wavesmith.native")
local values = require("wavesmith.values")

--- It has the builder's `id`. Arithmetic on dt and the spacings alone has none until equations use it.
---@class Expression: wavesmith.Expression
---@field id? integer
---@field owner? System
---@field name? string of a field or a material
---@field operation? string whose operands are at 1, 2 and 3
---@field last_problem? userdata that used it, under `last_id`
---@field last_id? integer
local Expression = { noun = "an expression", is_expression = true }

---@class System equations that are being written
---@field problem userdata
---@field kept Tree[] what the problem refers to

local public = {}
local expression = { public = public }

---@type System?
expression.system = nil

---@param user string
---@return System
function expression.need_system(user)
  return expression.system or errors.raise("%s belongs inside equations(function() ... end)", user)
end

---@param value any
---@param user string what wants it, for the message
local function check_term(value, user)
  if getmetatable(value) == Expression then
    if value.owner and value.owner ~= expression.system then
      errors.raise("%s got a field or material from outside the equations being written", user)
    end
  elseif type(value) == "boolean" then
    errors.raise("%s got %s: Lua's == and ~= cannot compare expressions; use eq(a, b), lt(a, b) or le(a, b)",
      user, tostring(value))
  elseif type(value) ~= "number" or value ~= value then
    errors.raise("%s needs an expression or a number, not %s", user, values.show(value))
  end
end

--- The builder's number for an expression of the present equations, or for a number.
---@param value any
---@param user string
---@return integer
function expression.id(value, user)
  check_term(value, user)
  local problem, operands = expression.need_system(user).problem, {}
  if type(value) == "number" then return native.apply(problem, value) end
  if value.id then return value.id end
  if value.last_problem == problem then return value.last_id end
  for k, operand in ipairs(value) do operands[k] = expression.id(operand, user) end
  value.last_id, value.last_problem = native.apply(problem, value.operation, table.unpack(operands)), problem
  return value.last_id
end

---@param id integer
---@param name? string
---@return Expression
function expression.of(id, name)
  return setmetatable({ id = id, owner = expression.system, name = name }, Expression)
end

--- Makes one of the builder's calls, at the user's line.
---@param call string
---@param user string
---@return integer id
function expression.declare(call, user, ...)
  local place = errors.here() or {}
  return native.declare(expression.need_system(user).problem, place.file, place.line, call, ...)
end

---@param operation string
---@param user string
---@return Expression
local function apply(operation, user, ...)
  local node, has_owner = setmetatable({ operation = operation, ... }, Expression), false
  for k = 1, select("#", ...) do
    check_term(node[k], user)
    has_owner = has_owner or type(node[k]) == "table" and node[k].owner
  end
  return has_owner and expression.of(expression.id(node, user)) or node
end
expression.apply = apply

for name, symbol in pairs { add = "+", sub = "-", mul = "*", div = "/", pow = "^" } do
  local user = "'" .. symbol .. "'"
  Expression["__" .. name] = function(a, b) return apply(symbol, user, a, b) end
end

function Expression.__unm(a) return apply("-", "'-'", a) end

function Expression.__lt()
  errors.raise("Lua's <, <=, > and >= cannot compare expressions; write where(lt(a, b), yes, no), "
    .. "or use le, min or max")
end
Expression.__le = Expression.__lt

function Expression.__mod() errors.raise("expressions have + - * / and ^, but no %% or //") end
Expression.__idiv = Expression.__mod

function Expression:__tostring() return self.name or "expression" end

function Expression:__call(cells, ...)
  if not values.is_plain(cells) or ... ~= nil then
    errors.raise("%s is not a function; is a * missing? A neighbour is written u{ x = -1, z = 2 }",
      self.name or "an expression")
  end
  local id = expression.id(self, "a shift")
  return expression.of(expression.declare("shift", "a shift", nil, id, values.options(cells, "a shift")))
end

--- dt is the time step, and dx, dy and dz are the spacings.
---@type wavesmith.Expression
for _, name in ipairs { "dt", "dx", "dy", "dz" } do public[name] = apply(name, name) end

---@param name string
---@param on_numbers? fun(a: number): number
---@return fun(a: wavesmith.Value): wavesmith.Value
local function unary(name, on_numbers)
  return function(a)
    if on_numbers and type(a) == "number" then return on_numbers(a) end
    return apply(name, name, a)
  end
end

--- The derivative along that axis: staggered if e lies half a cell from the result, centred if it lies on it.
---@type wavesmith.Operator
for _, name in ipairs { "Dx", "Dy", "Dz" } do public[name] = unary(name) end

--- The centred second derivative along that axis.
---@type wavesmith.Operator
for _, name in ipairs { "Dxx", "Dyy", "Dzz" } do public[name] = unary(name) end

--- e carried to where it is used, by `order` points an axis.
---@type wavesmith.Operator
public.interpolate = unary("interpolate")

--- e evaluated on the nodes, then averaged harmonically; 0 if any of them is 0.
---@type wavesmith.Operator
public.harmonic = unary("harmonic", tonumber)

--- 1 where a condition on materials holds on any node that `interpolate` joins to the place of use, and else 0.
---@type wavesmith.Operator
public.nearby = unary("nearby")

--- e, but 0 beyond a "zero" side, as a field is.
---@type wavesmith.Operator
public.inside = unary("inside")

--- Of a number or an expression. The logarithm is the natural one, and angles are in radians.
---@type (fun(value: number): number)|wavesmith.Operator
for _, name in ipairs { "sqrt", "exp", "log", "sin", "cos", "abs" } do public[name] = unary(name, math[name]) end

---@param name string
---@param a wavesmith.Value
---@param b wavesmith.Value
---@return wavesmith.Value
local function binary(name, a, b)
  if type(a) ~= "number" or type(b) ~= "number" then return apply(name, name, a, b) end
  if math[name] then return math[name](a, b) end
  return (name ~= "eq" and a < b or name ~= "lt" and a == b) and 1 or 0
end

--- 1 where a < b (lt), a <= b (le) or a == b (eq), and else 0.
---@type fun(a: wavesmith.Value, b: wavesmith.Value): wavesmith.Value
for _, name in ipairs { "lt", "le", "eq" } do public[name] = function(a, b) return binary(name, a, b) end end

--- The least (min) or the greatest (max) of numbers or expressions.
---@type (fun(...: number): number)|(fun(...: wavesmith.Value): wavesmith.Expression)
for _, name in ipairs { "min", "max" } do
  public[name] = function(a, b, ...)
    local result = binary(name, a, b)
    for k = 1, select("#", ...) do result = binary(name, result, (select(k, ...))) end
    return result
  end
end

--- `yes` where the condition is not 0, and else `no`. Lua's own `and`, `or` and `if` take any expression for true.
---@param condition wavesmith.Value|boolean a boolean only outside equations, where it cannot be a mistaken ==
---@param yes wavesmith.Value
---@param no wavesmith.Value
---@return wavesmith.Value
function public.where(condition, yes, no)
  if type(condition) == "number" or type(condition) == "boolean" and not expression.system then
    if condition and condition ~= 0 then return yes end
    return no
  end
  return apply("where", "where", condition, yes, no)
end

return expression
