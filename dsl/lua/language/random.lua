-- math.random for scripts. The builder learns which functions draw, and a wavelet's numbers depend only on the time,
-- so that every command and every rank sees one model and one survey.

local native = require("wavesmith.native")

local random = {}

local in_time, seed = native.new_math(), 0

for _, name in ipairs { "random", "randomseed" } do
  local in_script, in_wavelet = math[name], in_time[name]
  rawset(math, name, function(...)
    local is_wavelet, own_seed, time = native.before_random()
    if own_seed then in_time.randomseed(own_seed, time) end
    if is_wavelet then return in_wavelet(...) end
    if name == "random" then return in_script(...) end
    local first, second = in_script(...)
    seed = first ~ second << 20
    return first, second
  end)
end

--- Another number at each call, which follows from the script's last math.randomseed and draws nothing.
---@return integer
function random.next_seed()
  seed = seed * 6364136223846793005 + 1442695040888963407
  return seed
end

return random
