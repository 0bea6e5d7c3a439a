-- Expressions: what arithmetic on fields and materials gives. On numbers it is plain arithmetic.

local errors = require("wavesmith.errors")
local native = require("wavesmith.native")
local values = require("wavesmith.values")

--- One of the builder's, or else an operation on dt and the spacings that waits for equations to use it.
---@class Expression
---@field id? integer
---@field owner? System
---@field name? string of a field or a material
---@field operation? string whose operands are at 1, 2 and 3
---@field last_problem? userdata that used it, under `last_id`
---@field last_id? integer
---@operator add(Term): Expression
---@operator sub(Term): Expression
---@operator mul(Term): Expression
---@operator div(Term): Expression
---@operator pow(Term): Expression
---@operator unm: Expression
---@operator call(table<string, integer>): Expression
local Expression = { noun = "an expression", is_expression = true }

---@alias Term Expression|number

---@class System equations that are being written
---@field problem userdata
---@field kept Tree[] what the problem refers to

local expression = {}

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
  local waiting, has_owner = setmetatable({ operation = operation, ... }, Expression), false
  for k = 1, select("#", ...) do
    check_term(waiting[k], user)
    has_owner = has_owner or type(waiting[k]) == "table" and waiting[k].owner
  end
  return has_owner and expression.of(expression.id(waiting, user)) or waiting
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

--- The functions and values that scripts see.
local public = {}
expression.public = public

for _, name in ipairs { "dt", "dx", "dy", "dz" } do public[name] = apply(name, name) end

for _, name in ipairs { "Dx", "Dy", "Dz", "Dxx", "Dyy", "Dzz", "interpolate" } do
  public[name] = function(e) return apply(name, name, e) end
end

for _, name in ipairs { "sqrt", "exp", "log", "sin", "cos", "abs", "harmonic" } do
  local on_numbers = math[name] or tonumber
  public[name] = function(a)
    if type(a) == "number" then return on_numbers(a) end
    return apply(name, name, a)
  end
end

---@param name string
---@param on_numbers fun(a: number, b: number): number
---@return fun(a: Term, b: Term): Term
local function binary(name, on_numbers)
  return function(a, b)
    if type(a) == "number" and type(b) == "number" then return on_numbers(a, b) end
    return apply(name, name, a, b)
  end
end

public.lt = binary("lt", function(a, b) return a < b and 1 or 0 end)
public.le = binary("le", function(a, b) return a <= b and 1 or 0 end)
public.eq = binary("eq", function(a, b) return a == b and 1 or 0 end)

for _, name in ipairs { "min", "max" } do
  local of_two = binary(name, math[name])
  public[name] = function(a, b, ...)
    local result = of_two(a, b)
    for k = 1, select("#", ...) do result = of_two(result, (select(k, ...))) end
    return result
  end
end

--- `yes` where the condition is not 0, else `no`.
---@param condition Term|boolean a boolean only outside equations, where it cannot be a mistaken ==
---@param yes Term
---@param no Term
---@return Term
function public.where(condition, yes, no)
  if type(condition) == "number" or type(condition) == "boolean" and not expression.system then
    if condition and condition ~= 0 then return yes end
    return no
  end
  return apply("where", "where", condition, yes, no)
end

return expression
