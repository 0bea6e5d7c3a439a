-- Random equations as text. They are valid by construction, and tame enough to stay finite for a short run.
-- A position is a set of axes, as bits in the order of the grid's axes.

local dice = require("dice")

local MATERIALS = { "a", "b", "c" } -- each between 0.6 and 1.4

local Writer = {}
Writer.__index = Writer

function Writer:position() return self.staggered and math.random(0, (1 << #self.axes) - 1) or 0 end

function Writer:offset()
  return ("{ %s = %d }"):format(dice.pick(self.axes), dice.pick { -3, -2, -1, -1, 1, 1, 2, 5 })
end

--- Positive, about 1, and free of fields.
function Writer:factor()
  local m, n = dice.pick(MATERIALS), dice.pick(MATERIALS)
  return dice.weighted {
    4, function() return m end,
    2, function() return tostring(dice.number(0.5, 1.2)) end,
    2, function() return ("(%s / %s)"):format(m, n) end,
    1, function() return ("harmonic(%s * %s)"):format(m, n) end,
    1, function() return ("(0.5 * (%s + %s^2))"):format(m, n) end,
    1, function()
      return (m == n and "where(nearby(lt(%s, 0.7)), %s, 0.8)" or "where(lt(%s, 1), %s, 0.8)"):format(m, n)
    end,
    1, function() return dice.pick({ "sqrt(%s)", "exp(%s - 1)", "log(%s + 2)", "%s^0.3", "max(%s, 1)" }):format(m) end,
    0.5, function() return m .. self:offset() end,
    0.5, function() return ("(1 + 0.1 * D%s(%s))"):format(dice.pick(self.axes), m) end,
    0.5, function() return ("(1 + 0.2 * sin(coordinate(%q)))"):format(dice.pick(self.axes)) end,
    0.3, function() return ("(1 + dt / d%s)"):format(dice.pick(self.axes)) end,
  }
end

--- A field carried to a position; with `differentiated`, through at least one derivative.
function Writer:carried(field, position, differentiated)
  local text, apart = field.name, field.position ~ position
  if dice.chance(0.08) then text = text .. self:offset() end
  if apart ~= 0 and not differentiated and dice.chance(0.3) then return ("interpolate(%s)"):format(text) end
  for k, axis in ipairs(self.axes) do
    if apart >> (k - 1) & 1 == 1 then text = ("(0.5 * D%s(%s))"):format(axis, text) end
  end
  if apart == 0 and (differentiated or dice.chance(0.6)) then
    local axis = dice.pick(self.axes)
    text = dice.chance(0.5) and ("D%s(%s)"):format(axis, text) or ("(0.2 * D%s%s(%s))"):format(axis, axis, text)
  end
  return text
end

local BOUNDED = {
  "sin(%s)", "cos(%s)", "abs(%s)", "exp(-(%s)^2)", "log(1 + abs(%s))", "sqrt(1 + abs(%s))", "min(%s, 0.3)",
  "max(%s, -0.2)", "(1 / (1 + (%s)^2))", "(1 + abs(%s))^-0.7",
}

function Writer:expression(fields, position, depth)
  if depth == 0 then return self:carried(dice.pick(fields), position) end
  local function part(at) return self:expression(fields, at or position, math.random(0, depth - 1)) end
  local bent, nested = self.linear and 0 or 1, self.nests and 1 or 0
  return dice.weighted {
    4, function() return ("(%s * %s)"):format(self:factor(), part()) end,
    1, function() return ("(%s / %s)"):format(part(), self:factor()) end,
    4, function() return ("(%s %s %s)"):format(part(), dice.pick { "+", "-" }, part()) end,
    1, function() return ("where(le(%s, 1), %s, -%s)"):format(dice.pick(MATERIALS), part(), part()) end,
    2 * nested, function()
      local k = math.random(#self.axes)
      local from = self.staggered and position ~ (1 << (k - 1)) or position
      return ("(0.4 * D%s(%s * %s))"):format(self.axes[k], self:factor(), part(from))
    end,
    nested, function()
      local from = self:position()
      return (from & 1 == 1 and "interpolate(inside(%s))" or "interpolate(%s)"):format(part(from))
    end,
    2 * bent, function() return dice.pick(BOUNDED):format(part()) end,
    bent, function() return ("(sin(%s) * %s)"):format(part(), part()) end,
    bent, function() return ("where(lt(%s, 0.1), %s, 0.5 * %s)"):format(part(), part(), part()) end,
  }
end

function Writer:field(name, position)
  local axes = ""
  for k, axis in ipairs(self.axes) do axes = axes .. (position >> (k - 1) & 1 == 1 and axis or "") end
  self:put("local %s = field(%q%s)", name, name, axes == "" and "" or (", %q"):format(axes))
  self.fields[#self.fields + 1] = { name = name, position = position }
  return self.fields[#self.fields]
end

function Writer:group(stem, most)
  local fields = {}
  for k = 1, math.random(most) do fields[k] = self:field(stem .. k, self:position()) end
  return fields
end

function Writer:put(format, ...) self.lines[#self.lines + 1] = "  " .. format:format(...) end

--- Terms on the fields of `group` that lie with `field`, each read as `read` spells it.
function Writer:damping(field, group, read)
  local text = ""
  for _, other in ipairs(group) do
    if other.position == field.position and dice.chance(0.4) then
      text = text .. (" - 0.3 * %s * " .. read):format(self:factor(), other.name)
    end
  end
  return text
end

local forms = {}

function forms.Dt(w)
  local groups = { w:group("v", 2), w:group("s", 3) }
  for g, group in ipairs(groups) do
    local others = groups[3 - g]
    for _, field in ipairs(group) do
      local right = ("%s * %s + 0.5 * %s%s"):format(w:factor(), w:carried(others[1], field.position, true),
        w:expression(others, field.position, math.random(0, 2)), w:damping(field, group, "%s"))
      if w.method == "rk4" and dice.chance(0.3) then
        right = ("%s + 0.2 * %s"):format(right, w:expression(group, field.position, math.random(0, 1)))
      end
      local memory = dice.chance(0.25) and w:field("r" .. field.name, field.position).name
      w:put("Dt[%s] = %s%s", field.name, right, memory and " + " .. memory or "")
      if memory then
        local drive = dice.chance(0.5) and field.name or w:carried(others[1], field.position, true)
        w:put("Dt[%s] = -%s * %s - %s * %s", memory, w:factor(), drive, w:factor(), memory)
      end
    end
  end
  return groups
end

function forms.Dtt(w)
  local fields = w:group("u", 3)
  for _, field in ipairs(fields) do
    local axis = dice.pick(w.axes)
    w:put("Dtt[%s] = %s * D%s%s(%s) + 0.5 * %s%s", field.name, w:factor(), axis, axis, field.name,
      w:expression(fields, field.position, math.random(0, 3)), w:damping(field, fields, "Dt[%s]"))
  end
  return { fields }
end

function forms.Next(w)
  local fields = w:group("u", 3)
  for _, field in ipairs(fields) do
    local kept = dice.chance(0.3) and ("0.5 * (%s + %s%s)"):format(field.name, field.name, w:offset()) or field.name
    w:put("Next[%s] = %s + dt * %s", field.name, kept, w:expression(fields, field.position, math.random(0, 3)))
  end
  return { fields }
end

--- Gives the text, and what a simulation must know: the form, the materials, and the names of what it can use.
return function(axes, linear, method)
  local w = setmetatable({ axes = axes, linear = linear, method = method, lines = {}, fields = {} }, Writer)
  w.staggered, w.nests = dice.chance(0.65), dice.chance(0.5)
  w:put('local a, b, c = material("a"), material("b"), material("c")')
  local form = dice.pick { "Dt", "Dt", "Dtt", "Next" }
  local groups = forms[form](w)
  local made = { form = form, fields = {}, quantities = {}, model = {}, frees = form ~= "Dt" }
  for _, name in ipairs(MATERIALS) do made.model[#made.model + 1] = { name, 1, 0.4 } end
  for k, field in ipairs(w.fields) do made.fields[k], made.quantities[k] = field.name, field.name end
  for k = 1, math.random(0, 2) do
    local anchor = dice.pick(w.fields)
    w:put('observable("o%d", %s + %s)', k, anchor.name, w:expression(dice.pick(groups), anchor.position, 1))
    made.quantities[#made.quantities + 1] = "o" .. k
  end
  for _, axis in ipairs(made.frees and axes or {}) do w:put("traction(%q, { %s })", axis, dice.pick(made.fields)) end
  made.text = "equations(function()\n" .. table.concat(w.lines, "\n") .. "\nend)"
  return made
end
