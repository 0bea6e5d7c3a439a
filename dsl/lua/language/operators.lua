-- Trace operators, for the key `process`. Each is a table with its kind for a key, which the library checks.

local errors = require("wavesmith.errors")
local values = require("wavesmith.values")

local public = {}

---@param kind string
---@param value any
---@return wavesmith.Operator
local function operator(kind, value) return values.placed({ [kind] = value or false }, errors.here()) end

--- Keeps the frequencies between two corners, in Hz.
---@param low number
---@param high number
---@return wavesmith.Operator
function public.band_pass(low, high) return operator("band_pass", { low or false, high }) end

--- Keeps the frequencies below a corner, in Hz.
---@param corner number
---@return wavesmith.Operator
function public.low_pass(corner) return operator("low_pass", corner) end

--- Keeps the frequencies above a corner, in Hz.
---@param corner number
---@return wavesmith.Operator
function public.high_pass(corner) return operator("high_pass", corner) end

--- Takes out the traces nearer or farther than an offset, and the samples before or after a time.
---@param parts wavesmith.Mute
---@return wavesmith.Operator
function public.mute(parts) return operator("mute", parts) end

--- Multiplies by these powers of the time and of the offset.
---@param powers { time?: number, offset?: number }
---@return wavesmith.Operator
function public.gain(powers) return operator("gain", powers) end

--- Divides each trace by its norm.
---@return wavesmith.Operator
function public.normalise() return operator("normalise", true) end

--- Turns the observed traces of a point source into those of the line source that a 2D grid has.
---@param waves? { speed?: number, reflections?: boolean, delay?: number }
---@return wavesmith.Operator
function public.point_to_line(waves) return operator("point_to_line", waves or {}) end

return { public = public }
