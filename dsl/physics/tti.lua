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

--- In 3D, the stress that this stiffness gives a strain, in far fewer arrays.
---@param c table<string, Expression>
---@param n table<string, Expression>
---@param strain table<string, Term> with engineering shear strains
---@param ij string
---@return Term
local function stress_of(c, n, strain, ij)
  local axes, i, j = { "x", "y", "z" }, ij:match("(.)(.)")
  local along = {}
  for _, a in ipairs(axes) do
    along[a] = parts.sum(axes, function(b) return n[b] * strain[parts.pair(a, b)] * (a == b and 1 or 0.5) end)
  end
  local volume = parts.sum(axes, function(a) return strain[a .. a] end)
  local axial = parts.sum(axes, function(a) return n[a] * along[a] end)
  local c12 = c.c11 - 2 * c.c66
  local stretch = (c.c13 - c12) * volume + (c.c11 + c.c33 - 2 * c.c13 - 4 * c.c55) * axial
  local function pull(a) return 2 * ((c.c55 - c.c66) * along[a]) + 0.5 * (n[a] * stretch) end
  if i ~= j then return c.c66 * strain[ij] + n[i] * pull(j) + n[j] * pull(i) end
  return c12 * volume + (c.c13 - c12) * axial + 2 * (c.c66 * strain[ij]) + 2 * (n[i] * pull(i))
end

-- Tilt couples strains that lie at different points. Each shear strain is carried to the nodes, coupled there, and
-- carried back by the same weights, so the system is symmetric.
--
-- In a solid it travels scaled by the root of its stiffness, and acts on its own stress where it lies. That keeps the
-- energy positive even where the stiffness jumps, as at a sea floor. In a fluid that root may be 0, where it has no
-- derivative. So there the strain is scaled by the root of c33, with a minus sign, and acts on the nodes alone.
return equations(function(axes)
  local c, rho = parts.thomsen(axes)
  local n = symmetry_axis(axes)
  local s, e = parts.solid(axes, rho)
  local is_solid = lt(0, c.c55)
  local function inverse_root(stiffness) return where(lt(0, stiffness), 1 / sqrt(stiffness), 0) end

  local root, scale, on_nodes, strain = {}, {}, {}, {}
  for _, a in ipairs(axes) do scale[a .. a], on_nodes[a .. a] = 1, e[a .. a] end
  for _, ab in ipairs(parts.shear_pairs(axes)) do
    local stiffness = max(rotated(c, n, ab, ab), 0)
    root[ab] = where(nearby(is_solid), sqrt(harmonic(stiffness)), -sqrt(harmonic(c.c33)))
    scale[ab] = where(is_solid, inverse_root(stiffness), -inverse_root(c.c33))
    on_nodes[ab] = interpolate(inside(root[ab] * e[ab]))
  end
  for _, ij in ipairs(parts.components(axes)) do strain[ij] = scale[ij] * on_nodes[ij] end

  --- The stress on the nodes, times its scale. A solid's shear stress lacks the part from its own strain.
  ---@param ij string
  ---@return Term
  local function coupled(ij)
    if #axes == 3 then
      return scale[ij] * stress_of(c, n, strain, ij) - (root[ij] and lt(0, scale[ij]) * on_nodes[ij] or 0)
    end
    return parts.sum(parts.components(axes), function(kl)
      local factor = rotated(c, n, ij, kl) * (ij < kl and scale[ij] * scale[kl] or scale[kl] * scale[ij])
      return (kl == ij and root[ij] and where(is_solid, 0, factor) or factor) * on_nodes[kl]
    end)
  end
  for _, ij in ipairs(parts.components(axes)) do
    local w = root[ij]
    Dt[s[ij]] = w and w * (lt(0, w) * (w * e[ij]) + interpolate(inside(coupled(ij)))) or coupled(ij)
  end
end)
