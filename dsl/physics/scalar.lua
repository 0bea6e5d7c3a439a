-- The scalar wave equation: sound at constant density, in one field. Material: vp.

local check = require("wavesmith.check")
local parts = require("wavesmith.physics.parts")

return equations(function(axes)
  local p, vp = field("p", { unit = "Pa" }), parts.speed("vp")
  local second = { x = Dxx, y = Dyy, z = Dzz }
  Dtt[p] = vp^2 * parts.sum(axes, function(a) return second[a](p) end)

  for _, a in ipairs(axes) do traction(a, { p }) end
  -- A term in the rate of p is its derivative in this equation.
  source("pressure", function(amount) return { [p] = check.argument(amount, "pressure"):number() } end,
    { differentiate = true })
end)
