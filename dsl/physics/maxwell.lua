-- Electromagnetic waves on Yee's grid, as for ground-penetrating radar. A 1D or 2D grid has the electric field along y.
-- Materials: permittivity and permeability, both relative to a vacuum's, and conductivity.

local check = require("wavesmith.check")
local parts = require("wavesmith.physics.parts")

local epsilon0, mu0 = 8.8541878128e-12, 1.25663706212e-6
local following = { x = "y", y = "z", z = "x" }

return equations(function(axes)
  local hint = "it is relative to a vacuum's, so 1 for air"
  local epsilon = epsilon0 * material("permittivity", { above = 0, plausible = { 0.5, 1e4 }, hint = hint })
  local sigma = material("conductivity", { unit = "S/m", min = 0, default = 0 })
  local mu = mu0 * material("permeability", { above = 0, default = 1, plausible = { 0.5, 1e6 }, hint = hint })
  local on_grid, e, h = table.concat(axes), {}, {}

  --- Those of the letters that are axes of the grid.
  local function staggered(letters) return (letters:gsub("[^" .. on_grid .. "]", "")) end
  for _, a in ipairs(#axes == 3 and axes or { "y" }) do e[a] = field("e" .. a, staggered(a), { unit = "V/m" }) end
  for _, a in ipairs(#axes == 1 and { "z" } or axes) do
    h[a] = field("h" .. a, staggered(("xyz"):gsub(a, "")), { unit = "A/m" })
  end

  local function curl(f, a)
    local function term(along, of) return f[of] and on_grid:find(along) and parts.D[along](f[of]) or 0 end
    local b = following[a]
    return term(b, following[b]) - term(following[b], b)
  end
  for _, a in ipairs { "x", "y", "z" } do
    if h[a] then Dt[h[a]] = -curl(e, a) / mu end
  end
  for _, a in ipairs { "x", "y", "z" } do
    if e[a] then Dt[e[a]] = (curl(h, a) - sigma * e[a]) / epsilon end
    if #axes == 3 then observable("electric", e[a], { unit = "V/m", along = a }) end
  end

  source("current", function(value)
    local given, terms = check.argument(value, "current"), {}
    if #axes < 3 then return { [e.y] = -given:number() / epsilon } end
    for k, amount in ipairs(given:vector(axes)) do terms[e[axes[k]]] = -amount / epsilon end
    return terms
  end)
end)
