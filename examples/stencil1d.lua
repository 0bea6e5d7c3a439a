-- A plain stencil: the moving average of radius 3, applied to a spike until it is nearly a Gaussian.

local radius, size = option("radius", 3), option("size", 1001)

local average = equations(function()
  local u, sum = field("u"), 0
  for k = -radius, radius do sum = sum + u { x = k } end
  Next[u] = sum / (2 * radius + 1)
end)

return simulation {
  equations = average,
  grid      = { nx = size, spacing = 1 },
  initial   = { u = function(x) return x == size // 2 and 1 or 0 end },
  time      = { steps = option("steps", 100) },
  final     = { "u" },
}
