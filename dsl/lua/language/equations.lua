-- What equations are written with: fields, materials, statements, observables and kinds of source.

local check = require("wavesmith.check")
local errors = require("wavesmith.errors")
local expression = require("wavesmith.expression")
local values = require("wavesmith.values")

local declare, id = expression.declare, expression.id

---@class Equations: wavesmith.Equations
---@field write fun(axes: string[])
local Equations = { noun = "equations" }

function Equations.__call() errors.raise("these equations take no options; leave out the brackets") end

--- What a kind of source gives for one field.
local Coefficient = { as_value = function(coefficient) return "expression", coefficient.id end }

local public = {}
local equations = { public = public }

--- Makes a set of equations. The function is given the grid's axes, so one text can serve 1D, 2D and 3D.
---@param define fun(axes: wavesmith.Axis[])
---@return wavesmith.Equations
function public.equations(define)
  if type(define) ~= "function" then check.argument(define, "the argument of equations"):expected("a function") end
  return setmetatable({ write = define }, Equations)
end

---@param value any
---@param label string
---@return string
local function text(value, label) return check.argument(value, label):text() end

--- An unknown, which needs an equation. It lies on the nodes, or half a cell further along each axis named, as in "xz".
---@param name string
---@param axes? string
---@param options? wavesmith.FieldOptions
---@return wavesmith.Expression
---@overload fun(name: string, options: wavesmith.FieldOptions): wavesmith.Expression
function public.field(name, axes, options)
  if options == nil and values.is_plain(axes) and #axes == 0 then axes, options = nil, axes end
  if axes and type(axes) ~= "string" then
    check.argument(axes, "the axes of a field"):expected('letters such as "x" or "xz"')
  end
  name = text(name, "the name of the field")
  local field = expression.of(declare("field", "field", name, axes, values.options(options, "field")), name)
  field.is_field = true
  return field
end

--- Given on the nodes, by the model. Used between nodes, it is averaged arithmetically.
---@param name string
---@param options? wavesmith.MaterialOptions
---@return wavesmith.Expression
function public.material(name, options)
  name = text(name, "the name of the material")
  return expression.of(declare("material", "material", name, values.options(options, "material")), name)
end

--- The position along an axis, wherever the expression is used. It goes on into absorbing layers.
---@param axis wavesmith.Axis
---@return wavesmith.Expression
function public.coordinate(axis)
  if axis ~= "x" and axis ~= "y" and axis ~= "z" then
    check.argument(axis, "the axis of coordinate"):expected('"x", "y" or "z"')
  end
  return expression.apply(axis, "coordinate")
end

--- `ensure` refuses a model in which a condition on materials fails at any node, and `advise` warns of one.
---@type fun(condition: wavesmith.Value, complaint: string)
for _, name in ipairs { "ensure", "advise" } do
  public[name] = function(holds, complaint)
    declare("condition", name, text(complaint, "the complaint of " .. name), id(holds, name), name == "advise")
  end
end

--- A quantity that can be recorded like a field. With `along`, it is one component of a quantity that receivers record
--- along their directions, and is multiplied by the direction's part along each axis named.
---@param name string
---@param value wavesmith.Value
---@param options? { unit?: string, along?: string }
---@return wavesmith.Value value
function public.observable(name, value, options)
  name = text(name, "the name of the observable")
  declare("observable", "observable", name, id(value, "the observable " .. name), values.options(options, "observable"))
  return value
end

--- The fields that vanish on a "free" side normal to that axis.
---@param axis wavesmith.Axis
---@param fields wavesmith.Expression[]
function public.traction(axis, fields)
  check.argument(fields, "the second argument of traction"):list("a list of fields", function(item)
    declare("traction", "traction", text(axis, "the axis of traction"), id(item.value, "traction"))
  end)
end

--- Runs `f` as a part of these equations.
---@param system System
---@param f function
---@return any
local function inside(system, f, ...)
  local outer = expression.system
  expression.system = system
  local _ <close> = setmetatable({}, { __close = function() expression.system = outer end })
  return (f(...))
end

--- A kind of source. With `differentiate`, the wavelet's time derivative is injected.
---@param kind string the key that a source gives its value under
---@param terms fun(value: any): table<wavesmith.Expression, wavesmith.Value> the coefficient for each field
---@param options? { differentiate?: boolean }
function public.source(kind, terms, options)
  local system, user = expression.need_system("source"), ("the source kind '%s'"):format(kind)
  if type(terms) ~= "function" then check.argument(terms, "the second argument of source"):expected("a function") end
  local function by_name(value)
    local coefficients, named = terms(value), {}
    if not values.is_plain(coefficients) then
      errors.raise("%s must return { [field] = coefficient }, not %s", user, values.show(coefficients))
    end
    for field, coefficient in pairs(coefficients) do
      if type(field) ~= "table" or not field.is_field or field.owner ~= system then
        errors.raise("each key that %s returns must be a field, as field() gives it, not %s", user, values.show(field))
      end
      named[field.name] = setmetatable({ id = id(coefficient, user) }, Coefficient)
    end
    return named
  end
  local tree = values.options(options, "source", { terms = function(value) return inside(system, by_name, value) end })
  table.insert(system.kept, tree)
  declare("source", "source", text(kind, "the kind of source"), tree)
end

--- Dt[u] = e steps u by leapfrog. In a Dtt equation, Dt[u] may be read linearly.
--- Dtt[u] = e is u(n+1) = 2u(n) - u(n-1) + dt² e. It starts at rest, unless u_rate has an initial value.
--- Next[u] = e is a plain stencil. e sees u as it was, and what earlier statements wrote.
---@type table<wavesmith.Expression, wavesmith.Value>
for _, name in ipairs { "Dt", "Dtt", "Next" } do
  local user = name .. "[...]"
  public[name] = setmetatable({}, {
    __newindex = function(_, field, right) declare("equation", user, name, id(field, user), id(right, user)) end,
    __index = function(_, field)
      if name ~= "Dt" then errors.raise("%s[%s] can be assigned to, but not read", name, field) end
      return expression.apply(name, user, field)
    end,
    __call = function() errors.raise("%s takes square brackets: %s[u] = ...", name, name) end,
  })
end

--- Writes the equations into a problem.
---@param problem userdata
---@param dimensions integer
---@param value any
---@return System # to be kept as long as the problem
function equations.write(problem, dimensions, value)
  local given = check.argument(value, "equations")
  if type(value) == "function" then
    given:fail("is a function; wrap your own in equations(...), and give stock physics with attenuation its options, "
      .. "as in physics.viscoelastic { reference = 10 }")
  elseif getmetatable(value) ~= Equations then
    given:expected("physics.elastic or another stock physics, or equations(function() ... end)")
  end
  local system = { problem = problem, kept = {} }
  inside(system, value.write, ({ { "x" }, { "x", "z" }, { "x", "y", "z" } })[dimensions])
  return system
end

return equations
