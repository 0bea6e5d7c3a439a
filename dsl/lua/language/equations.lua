-- What equations are written with: fields, materials, statements, observables and kinds of source.

local check = require("wavesmith.check")
local errors = require("wavesmith.errors")
local expression = require("wavesmith.expression")
local values = require("wavesmith.values")

local declare, id = expression.declare, expression.id

---@class Equations
---@field write fun(axes: string[])
local Equations = { noun = "equations" }

function Equations.__call() errors.raise("these equations take no options; leave out the brackets") end

--- What a kind of source gives for one field.
local Coefficient = { as_value = function(coefficient) return "expression", coefficient.id end }

local equations = { public = {} }
local public = equations.public

---@param write fun(axes: string[])
---@return Equations
function public.equations(write)
  if type(write) ~= "function" then check.argument(write, "the argument of equations"):expected("a function") end
  return setmetatable({ write = write }, Equations)
end

---@param value any
---@param label string
---@return string
local function text(value, label) return check.argument(value, label):text() end

---@param name string
---@param staggered? string the axes along which it lies half a cell from the nodes, such as "xz"
---@param options? { unit?: string, default?: number }
---@return Expression
function public.field(name, staggered, options)
  if options == nil and values.is_plain(staggered) and #staggered == 0 then staggered, options = nil, staggered end
  if staggered and type(staggered) ~= "string" then
    check.argument(staggered, "the axes of a field"):expected('letters such as "x" or "xz"')
  end
  name = text(name, "the name of the field")
  local field = expression.of(declare("field", "field", name, staggered, values.options(options, "field")), name)
  field.is_field = true
  return field
end

---@param name string
---@param options? table unit, default, min, above, max, plausible and hint
---@return Expression
function public.material(name, options)
  name = text(name, "the name of the material")
  return expression.of(declare("material", "material", name, values.options(options, "material")), name)
end

-- ensure refuses a model in which the condition fails on any node, and advise warns of one.
for user, only_warns in pairs { ensure = false, advise = true } do
  public[user] = function(holds, complaint)
    declare("condition", user, text(complaint, "the complaint of " .. user), id(holds, user), only_warns)
  end
end

---@param name string
---@param value Term
---@param options? { unit?: string }
---@return Term value
function public.observable(name, value, options)
  name = text(name, "the name of the observable")
  declare("observable", "observable", name, id(value, "the observable " .. name), values.options(options, "observable"))
  return value
end

---@param axis string
---@param fields Expression[] those that vanish on a free side normal to the axis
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

---@param kind string
---@param terms fun(value: any): table<Expression, Term>
---@param options? { differentiate?: boolean } whether the terms take the wavelet's time derivative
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

for _, form in ipairs { "Dt", "Dtt", "Next" } do
  local user = form .. "[...]"
  public[form] = setmetatable({}, {
    __newindex = function(_, field, right) declare("equation", user, form, id(field, user), id(right, user)) end,
    __index = function(_, field)
      if form ~= "Dt" then errors.raise("%s[%s] can be assigned to, but not read", form, field) end
      return expression.apply(form, user, field)
    end,
    __call = function() errors.raise("%s takes square brackets: %s[u] = ...", form, form) end,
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
