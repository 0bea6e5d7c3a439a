-- Expressions: trees that arithmetic on fields and materials builds. On numbers it is plain arithmetic.

local check = require("wavesmith.check")
local errors = require("wavesmith.errors")
local native = require("wavesmith.native")

local operators, limits = native.operators, native.limits

--- The operands are at 1, 2 and 3.
---@class Expression
---@field op integer
---@field depth integer
---@field owner? System the equations whose fields or materials it reads
---@field reads_field? boolean
---@field reads_rate? boolean
---@field index? integer of a field or material, from 0
---@field name? string
---@field axis? string
---@field offset? integer[]
---@operator add(Term): Expression
---@operator sub(Term): Expression
---@operator mul(Term): Expression
---@operator div(Term): Expression
---@operator pow(Term): Expression
---@operator unm: Expression
---@operator call(table<string, integer>): Expression
local Expression = { noun = "an expression" }

---@alias Term Expression|number

local expression = {}

--- The equations being written, if any.
---@type System?
expression.system = nil

---@param value any
---@return boolean
function expression.is(value) return getmetatable(value) == Expression end

--- Refuses anything but an expression of the present equations or a number.
---@param value any
---@param user string what wants it, for the message
---@return Term
function expression.term(value, user)
  if expression.is(value) then
    if value.owner and value.owner ~= expression.system then
      errors.raise("%s got a field or material from outside the equations being written", user)
    end
  elseif type(value) == "boolean" then
    errors.raise("%s got %s: Lua's == and ~= cannot compare expressions; use eq(a, b), lt(a, b) or le(a, b)",
      user, tostring(value))
  elseif type(value) ~= "number" or value ~= value then
    errors.raise("%s needs an expression or a number, not %s", user, check.show(value))
  end
  return value
end

---@param node table
---@return Expression
function expression.leaf(node)
  node.depth = 0
  return setmetatable(node, Expression)
end

---@param node table its operator and operands
---@param count integer
---@param user string
---@return Expression
local function branch(node, count, user)
  local depth = 0
  for k = 1, count do
    local operand = expression.term(node[k], user)
    if type(operand) == "table" then
      depth = math.max(depth, operand.depth)
      node.owner = node.owner or operand.owner
      node.reads_field = node.reads_field or operand.reads_field
      node.reads_rate = node.reads_rate or operand.reads_rate
      if operand.op == operators.spacing and expression.system then expression.need_axis(operand.axis, user) end
    end
  end
  node.depth = depth + 1
  if node.depth > limits.depth then
    errors.raise("this expression nests more than %d operations deep; sum a long series in parts", limits.depth)
  end
  local system = expression.system
  if system then
    system.operations = system.operations + 1
    if system.operations > limits.nodes then
      errors.raise("the equations have more than %d operations; simplify them", limits.nodes)
    end
  end
  return setmetatable(node, Expression)
end

---@param user string
---@return System
function expression.need_system(user)
  if not expression.system then
    errors.raise("%s belongs inside equations(function() ... end)", user)
  end
  return expression.system
end

---@param axis string
---@param user string
---@return integer # its place among the grid's axes
function expression.need_axis(axis, user)
  local axes = expression.need_system(user).axes
  local position = check.find(axes, axis)
  if not position then
    errors.raise("%s uses the axis %s, but this %dD grid has only %s", user, axis, #axes, check.join(axes))
  end
  return position
end

for name, symbol in pairs { add = "+", sub = "-", mul = "*", div = "/", pow = "^" } do
  local op, user = operators[name], "'" .. symbol .. "'"
  Expression["__" .. name] = function(a, b) return branch({ a, b, op = op }, 2, user) end
end

function Expression.__unm(a) return branch({ a, op = operators.neg }, 1, "'-'") end

function Expression.__lt()
  errors.raise("Lua's <, <=, > and >= cannot compare expressions; write where(lt(a, b), yes, no), "
    .. "or use le, min or max")
end
Expression.__le = Expression.__lt

function Expression.__mod() errors.raise("expressions have + - * / and ^, but no %% or //") end
Expression.__idiv = Expression.__mod

function Expression:__tostring() return self.name or "expression" end

---@param term Term
---@param steps integer[]
---@param moved table<Expression, Expression>
---@return Term
local function shift(term, steps, moved)
  if type(term) == "number" or not term.owner then return term end
  if moved[term] then return moved[term] end
  if term.op == operators.field or term.op == operators.material then
    local offset = {}
    for k, step in ipairs(steps) do
      offset[k] = step + (term.offset and term.offset[k] or 0)
      if math.abs(offset[k]) > limits.offset then
        errors.raise("%s is read %d cells away, and the limit is %d", term.name, math.abs(offset[k]), limits.offset)
      end
    end
    moved[term] = expression.leaf {
      op = term.op, index = term.index, name = term.name, offset = offset, owner = term.owner,
      reads_field = term.reads_field,
    }
  elseif term.op == operators.rate or term.op >= operators.derivative then
    errors.raise("only fields, materials and arithmetic on them can be shifted; shift inside the operator, as in "
      .. "Dx(u{ x = 1 })")
  else
    local node = { op = term.op }
    for k, operand in ipairs(term) do node[k] = shift(operand, steps, moved) end
    moved[term] = branch(node, #term, "a shift")
  end
  return moved[term]
end

function Expression:__call(cells)
  local axes, steps = expression.need_system("a shift").axes, {}
  if not check.is_plain(cells) then
    errors.raise("%s is not a function; is a * missing? A neighbour is written u{ x = -1 }",
      self.name or "an expression")
  end
  local given = check.argument(cells, "the shift"):table(axes, "axis")
  for k, axis in ipairs(axes) do steps[k] = given:at(axis):otherwise(0, "integer", -limits.offset, limits.offset) end
  return shift(expression.term(self, "a shift"), steps, {})
end

--- The functions and values that scripts see.
local public = {}
expression.public = public

public.dt = expression.leaf { op = operators.dt, name = "dt" }

for _, axis in ipairs { "x", "y", "z" } do
  public["d" .. axis] = expression.leaf { op = operators.spacing, axis = axis, name = "d" .. axis }
  for name, op in pairs { ["D" .. axis] = operators.derivative, ["D" .. axis .. axis] = operators.second_derivative } do
    public[name] = function(e)
      expression.need_axis(axis, name)
      return branch({ e, op = op, axis = axis }, 1, name)
    end
  end
end

for _, name in ipairs { "sqrt", "exp", "log", "sin", "cos", "abs" } do
  local on_numbers, op = math[name], operators[name]
  public[name] = function(a)
    if type(a) == "number" then return on_numbers(a) end
    return branch({ a, op = op }, 1, name)
  end
end

---@param name string
---@param on_numbers fun(a: number, b: number): number
---@return fun(a: Term, b: Term): Term
local function binary(name, on_numbers)
  local op = operators[name]
  return function(a, b)
    if type(a) == "number" and type(b) == "number" then return on_numbers(a, b) end
    return branch({ a, b, op = op }, 2, name)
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
  return branch({ condition, yes, no, op = operators.where }, 3, "where")
end

---@param e Term
---@return Expression
function public.interpolate(e) return branch({ e, op = operators.interpolate }, 1, "interpolate") end

---@param e Term
---@return Term
function public.harmonic(e)
  if type(e) == "number" then return e end
  local mean = branch({ e, op = operators.harmonic }, 1, "harmonic")
  if mean.reads_field then errors.raise("harmonic averages materials, but this reads a field; use interpolate") end
  return mean
end

return expression
