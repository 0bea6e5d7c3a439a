-- Elastic waves in a medium with a tilted axis of symmetry.
-- Materials: those of vti.lua, tilt (degrees from +z towards +x), and in 3D azimuth (from +x towards +y).

local parts = require("wavesmith.physics.parts")

---@param axes string[]
---@return table<string, Expression>
local function symmetry_axis(axes)
  local function angle(name) return material(name, { unit = "degrees", min = -360, max = 360 }) * (math.pi / 180) end
  local tilt, azimuth = angle("tilt"), #axes == 3 and angle("azimuth") or 0
  return { x = sin(tilt) * cos(azimuth), y = sin(tilt) * sin(azimuth), z = cos(tilt) }
end

--- The stiffness between two components, such as "xx" and "xz", for the symmetry axis `n`.
---@param c table<string, Expression>
---@param n table<string, Expression>
---@param ij string
---@param kl string
---@return Term
local function rotated(c, n, ij, kl)
  if kl < ij then ij, kl = kl, ij end -- one expression for both orders
  local i, j, k, l = (ij .. kl):match("(.)(.)(.)(.)")
  local function d(a, b) return a == b and 1 or 0 end
  local c12 = c.c11 - 2 * c.c66
  return c12 * (d(i, j) * d(k, l)) + c.c66 * (d(i, k) * d(j, l) + d(i, l) * d(j, k))
    + (c.c13 - c12) * (d(i, j) * n[k] * n[l] + d(k, l) * n[i] * n[j])
    + (c.c55 - c.c66) * (d(i, k) * n[j] * n[l] + d(i, l) * n[j] * n[k] + d(j, k) * n[i] * n[l] + d(j, l) * n[i] * n[k])
    + (c.c11 + c.c33 - 2 * c.c13 - 4 * c.c55) * n[i] * n[j] * n[k] * n[l]
end

-- Tilt couples strains that lie at different points. Each shear strain is carried to the nodes, coupled there, and
-- carried back by the same weights, so the system is symmetric. It travels scaled by the root of its stiffness, which
-- keeps the energy positive even where that stiffness jumps, as it does at a sea floor.
return equations(function(axes)
  local c, rho = parts.thomsen(axes)
  local n = symmetry_axis(axes)
  local s, e = parts.solid(axes, rho)

  local shear, scale, on_nodes = {}, {}, {}
  for _, a in ipairs(axes) do scale[a .. a], on_nodes[a .. a] = 1, e[a .. a] end
  for _, ab in ipairs(parts.shear_pairs(axes)) do
    local stiffness = max(rotated(c, n, ab, ab), 0)
    shear[ab], scale[ab] = harmonic(stiffness), parts.inverse(sqrt(stiffness))
    on_nodes[ab] = interpolate(sqrt(shear[ab]) * e[ab])
  end

  for _, ij in ipairs(parts.components(axes)) do
    local coupled = parts.sum(parts.components(axes), function(kl)
      if kl == ij and shear[ij] then return 0 end
      return rotated(c, n, ij, kl) * (ij < kl and scale[ij] * scale[kl] or scale[kl] * scale[ij]) * on_nodes[kl]
    end)
    Dt[s[ij]] = shear[ij] and shear[ij] * e[ij] + sqrt(shear[ij]) * interpolate(coupled) or coupled
  end
end)
