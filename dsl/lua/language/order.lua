-- One order for the keys of a table, in every run and on every rank. Lua's own changes with each process.

local order = {}

---@param key any
---@return integer rank, number|string place within that rank
local function position(key)
  local kind = type(key)
  if kind == "number" then return math.type(key) == "integer" and key > 0 and 1 or 2, key end
  if kind == "string" then return 3, key end
  if kind == "boolean" then return 4, key and 1 or 0 end
  local class = getmetatable(key)
  if type(class) == "table" and class.is_expression and key.id then return 5, key.id end
  return 6, ("%p"):format(key) -- nothing but its address tells one table or function from another
end

local function before(a, b)
  local rank_a, place_a = position(a)
  local rank_b, place_b = position(b)
  return rank_a < rank_b or rank_a == rank_b and place_a < place_b
end

--- The list's indices, then other numbers, text, false and true, and expressions.
---@param map table
---@return any[]
function order.keys(map)
  local keys, others = {}, {}
  while rawget(map, #keys + 1) ~= nil do keys[#keys + 1] = #keys + 1 end
  for key in next, map do
    if math.type(key) ~= "integer" or key < 1 or key > #keys then others[#others + 1] = key end
  end
  table.sort(others, before)
  return table.move(others, 1, #others, #keys + 1, keys)
end

---@type table<table, any[]>
local traversals = setmetatable({}, { __mode = "k" })

--- Like Lua's `next`.
---@param map table
---@param key? any
---@return any key, any value
function order.next(map, key)
  local first = next(map) -- which also refuses what is no table
  if key == nil then
    traversals[map] = nil
    if first == nil then return nil end
    if rawget(map, 1) ~= nil then return 1, rawget(map, 1) end
    for other in next, map do first = before(other, first) and other or first end
    return first, rawget(map, first)
  end
  traversals[map] = traversals[map] or order.keys(map)
  local keys = traversals[map]
  local low, high = 1, #keys + 1
  while low < high do
    local middle = (low + high) // 2
    if before(key, keys[middle]) then high = middle else low = middle + 1 end
  end
  for k = low, #keys do
    if rawget(map, keys[k]) ~= nil then return keys[k], rawget(map, keys[k]) end
  end
  return nil
end

--- Like Lua's `pairs`.
---@param map table
---@return function, table, nil
function order.pairs(map)
  local class = debug.getmetatable(map)
  if type(map) ~= "table" or class and rawget(class, "__pairs") then return pairs(map) end
  local keys, k = order.keys(map), 0
  return function()
    repeat k = k + 1 until keys[k] == nil or rawget(map, keys[k]) ~= nil
    if keys[k] ~= nil then return keys[k], rawget(map, keys[k]) end
    return nil
  end, map, nil
end

return order
