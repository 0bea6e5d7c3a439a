-- Choices from Lua's own generator, whose sequence depends on the seed alone.

local dice = {}

function dice.chance(probability) return math.random() < probability end
function dice.pick(list) return list[math.random(#list)] end

--- With three decimals, so that it reads back as it was drawn.
function dice.number(least, most) return math.floor((least + (most - least) * math.random()) * 1000) / 1000 end

--- From pairs of a weight and a function, gives what one of the functions gives.
function dice.weighted(choices)
  local total = 0
  for k = 1, #choices, 2 do total = total + choices[k] end
  local drawn = total * math.random()
  for k = 1, #choices, 2 do
    drawn = drawn - choices[k]
    if drawn < 0 then return choices[k + 1]() end
  end
end

return dice
