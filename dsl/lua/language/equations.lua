-- What equations are written with: fields, materials, statements, observables and kinds of source.

local check = require("wavesmith.check")
local expression = require("wavesmith.expression")
local errors = require("wavesmith.errors")
local native = require("wavesmith.native")

local operators, limits = native.operators, native.limits
local lt, le, eq, max = expression.public.lt, expression.public.le, expression.public.eq, expression.public.max

---@class Declared a field, a material or an observable
---@field name string
---@field index integer from 0
---@field noun string
---@field place Place
---@field unit? string
---@field default? number
---@field leaf? Expression
---@field is_observable? boolean

---@class SourceKind
---@field terms fun(value: any): table<Expression, Term>
---@field differentiate boolean

---@class System equations written out for one set of axes
---@field axes string[]
---@field form? "Dt"|"Dtt"|"Next"
---@field fields Declared[]
---@field materials Declared[]
---@field observables Declared[]
---@field statements table[]
---@field conditions table[]
---@field named table<string, Declared>
---@field kinds table<string, SourceKind>
---@field operations integer

---@class Equations
---@field write fun(axes: string[])
local Equations = { noun = "equations" }

function Equations.__call()
  errors.raise("these equations take no options; leave out the brackets")
end

local equations = { public = {} }
local public = equations.public

--- Keys of a source that cannot also name a kind.
equations.source_keys = { "at", "wavelet", "delay", "into" }

---@param write fun(axes: string[])
---@return Equations
function public.equations(write)
  return setmetatable({ write = check.argument(write, "the argument of equations"):callable() }, Equations)
end

---@param system System
---@param list string
---@param item table
local function append(system, list, item)
  if #system[list] == limits[list] then errors.raise("equations may have at most %d %s", limits[list], list) end
  table.insert(system[list], item)
end

---@param noun "field"|"material"|"observable"
---@param name any
---@param options Given
---@return Declared, System
local function declare(noun, name, options)
  local system = expression.need_system(noun)
  check.argument(name, "the name of the " .. noun):text()
  if #name > 64 then errors.raise("the name of the %s is longer than 64 bytes; shorten it", noun) end
  local earlier = system.named[name]
  if earlier then
    errors.raise("'%s' is the name of the %s at line %d already; choose another", name, earlier.noun,
      earlier.place.line)
  end
  local declared = {
    name = name, noun = noun, index = #system[noun .. "s"], place = errors.here(),
    unit = options:at("unit"):otherwise(nil, "text"), default = options:at("default"):otherwise(nil, "number"),
  }
  append(system, noun .. "s", declared)
  system.named[name] = declared
  if noun ~= "observable" then
    declared.leaf = expression.leaf {
      op = operators[noun], index = declared.index, name = name, owner = system, reads_field = noun == "field",
    }
  end
  return declared, system
end

---@param name string
---@param staggered? string the axes along which it lies half a cell from the nodes, such as "xz"
---@param options? { unit?: string, default?: number }
---@return Expression
function public.field(name, staggered, options)
  if options == nil and check.is_plain(staggered) and #staggered == 0 then staggered, options = nil, staggered end
  local field = declare("field", name, check.options(options, "field", { "unit", "default" }))
  staggered = staggered or ""
  if type(staggered) ~= "string" or staggered:find("[^xyz]") or staggered:find("(.).*%1") then
    errors.raise('the axes of the field %s must be letters such as "x" or "xz", not %s', name, check.show(staggered))
  end
  for axis in staggered:gmatch(".") do expression.need_axis(axis, "the field " .. name) end
  field.staggered, field.traction = staggered, ""
  return field.leaf
end

---@param holds Term
---@param complaint string
---@param only_warns boolean
---@param material? string the one that it is about
local function add_condition(holds, complaint, only_warns, material)
  local user = only_warns and "advise" or "ensure"
  local system = expression.need_system(user)
  if type(expression.term(holds, user)) == "table" and holds.reads_field then
    errors.raise("%s is about materials, but this reads a field", user)
  end
  check.argument(complaint, "the complaint of " .. user):text()
  append(system, "conditions", { holds = holds, complaint = complaint, only_warns = only_warns, material = material })
end

--- Refuses a model in which the condition fails on any node.
---@param holds Term
---@param complaint string
function public.ensure(holds, complaint) add_condition(holds, complaint, false) end

--- Warns of a model in which the condition fails on any node.
---@param holds Term
---@param complaint string
function public.advise(holds, complaint) add_condition(holds, complaint, true) end

---@param material Declared
---@param options Given
local function add_ranges(material, options)
  local name, value = material.name, material.leaf
  local function amount(number) return check.show(number) .. (material.unit and " " .. material.unit or "") end
  local least, above, most = options:at("min"), options:at("above"), options:at("max")
  if least.value then
    add_condition(le(least:number(), value), name .. " must be at least " .. amount(least.value), false, name)
  end
  if above.value then
    add_condition(lt(above:number(), value), name .. " must be above " .. amount(above.value), false, name)
  end
  if most.value then
    add_condition(le(value, most:number()), name .. " must be at most " .. amount(most.value), false, name)
  end
  if options.value.plausible then
    local low, high = table.unpack(options:at("plausible"):vector { "least", "most" })
    local hint = options:at("hint"):otherwise("check its unit", "text")
    -- Zero is the same in any unit.
    add_condition(max(eq(value, 0), le(low, value) * le(value, high)),
      ("%s is outside the usual %s to %s; %s"):format(name, check.show(low), amount(high), hint), true, name)
  end
end

---@class MaterialOptions
---@field unit? string
---@field default? number used if the model leaves it out
---@field min? number
---@field above? number
---@field max? number
---@field plausible? number[] values outside these two, but for 0, draw a warning
---@field hint? string ends that warning

---@param name string
---@param options? MaterialOptions
---@return Expression
function public.material(name, options)
  local earlier = expression.need_system("material").named[name]
  if earlier and earlier.noun == "material" and not options then return earlier.leaf end
  local given = check.options(options, "material", { "unit", "default", "min", "above", "max", "plausible", "hint" })
  local material = declare("material", name, given)
  add_ranges(material, given)
  return material.leaf
end

---@param name string
---@param value Term
---@param options? { unit?: string }
---@return Term value
function public.observable(name, value, options)
  local observable = declare("observable", name, check.options(options, "observable", { "unit" }))
  observable.value, observable.is_observable = expression.term(value, "the observable " .. name), true
  return value
end

---@param value any
---@param user string
---@return Declared
function equations.field_of(value, user)
  local system = expression.need_system(user)
  if not expression.is(value) or value.op ~= operators.field or value.offset then
    local is_material = expression.is(value) and value.op == operators.material
    errors.raise("%s needs a field, as field() gives it, not %s", user,
      is_material and "the material " .. value.name or check.show(value))
  end
  return system.fields[expression.term(value, user).index + 1]
end

---@param axis string
---@param fields Expression[] those that vanish on a free side normal to the axis
function public.traction(axis, fields)
  expression.need_axis(check.argument(axis, "the axis of traction"):one_of { "x", "y", "z" }, "traction")
  check.argument(fields, "the second argument of traction"):list("a list of fields", function(item)
    local field = equations.field_of(item.value, "traction")
    field.traction = field.traction .. axis
  end)
end

---@param kind string
---@param terms fun(value: any): table<Expression, Term>
---@param options? { differentiate?: boolean } whether the terms take the wavelet's time derivative
function public.source(kind, terms, options)
  local system = expression.need_system("source")
  check.argument(kind, "the kind of source"):text()
  if system.kinds[kind] or check.find(equations.source_keys, kind) then
    errors.raise("'%s' already means something in a source; call this kind something else", kind)
  end
  system.kinds[kind] = {
    terms = check.argument(terms, "the second argument of source"):callable(),
    differentiate = check.options(options, "source", { "differentiate" }):at("differentiate"):otherwise(false,
      "boolean"),
  }
end

---@param form "Dt"|"Dtt"|"Next"
---@param target any
---@param right any
local function add_statement(form, target, right)
  local field, system = equations.field_of(target, form .. "[...]"), expression.system
  local left = ("%s[%s]"):format(form, field.name)
  if system.form and system.form ~= form then
    errors.raise("%s follows %s at line %d, and one set of equations uses only one of Dt, Dtt and Next", left,
      system.form, system.statements[1].place.line)
  end
  if field.statement then
    errors.raise("%s is given at line %d already; add the terms up in one equation", left, field.statement.place.line)
  end
  if type(expression.term(right, left)) == "table" and right.reads_rate and form ~= "Dtt" then
    errors.raise("%s reads a Dt[...], which only a Dtt equation may; keep that right-hand side in a local and use it "
      .. "in both", left)
  end
  system.form = form
  field.statement = { field = field.index, right = right, place = errors.here() }
  table.insert(system.statements, field.statement)
end

for form in pairs(native.forms) do
  public[form] = setmetatable({}, {
    __newindex = function(_, target, right) add_statement(form, target, right) end,
    __index = function(_, target)
      local field = equations.field_of(target, form .. "[...]")
      if form ~= "Dt" then errors.raise("%s[%s] can be assigned to, but not read", form, field.name) end
      return expression.leaf {
        op = operators.rate, index = field.index, owner = expression.system, reads_field = true, reads_rate = true,
      }
    end,
    __call = function() errors.raise("%s takes square brackets: %s[u] = ...", form, form) end,
  })
end

--- Runs `f` as a part of these equations.
---@param system System
---@param place Place
---@param f function
---@return any
function equations.inside(system, place, f, ...)
  local outer = expression.system
  expression.system = system
  local _ <close> = setmetatable({}, { __close = function() expression.system = outer end })
  return errors.within(place, f, ...)
end

---@param given Given
---@param axes string[]
---@return System
function equations.read(given, axes)
  if type(given.value) == "function" then
    given:fail("is a function; wrap your own in equations(...), and give stock physics with attenuation its options, "
      .. "as in physics.viscoelastic { reference = 10 }")
  end
  if getmetatable(given.value) ~= Equations then
    given:expected("physics.elastic or another stock physics, or equations(function() ... end)")
  end
  local system = {
    axes = axes, fields = {}, materials = {}, observables = {}, statements = {}, conditions = {}, named = {},
    kinds = {}, operations = 0,
  }
  equations.inside(system, given:place(), given.value.write, table.move(axes, 1, #axes, 1, {}))
  if not system.form then given:fail("state nothing; write Dt[u] = ..., Dtt[u] = ... or Next[u] = ... in them") end
  system.form_code = native.forms[system.form]
  return system
end

---@param ... Declared[]
---@return string[]
function equations.names(...)
  local names = {}
  for _, list in ipairs { ... } do
    for _, declared in ipairs(list) do names[#names + 1] = declared.name end
  end
  return names
end

return equations
