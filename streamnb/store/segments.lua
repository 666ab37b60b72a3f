-- segments.lua: pasted at the top of remember.lua and forget.lua.
-- KEYS[1]  the model's hash
-- KEYS[2]  the list of segments, oldest first, as JSON
-- KEYS[3…] the ring of hashes that the segments take in turn
-- ARGV[1]  the generation that those keys are of
local SLOTS = #KEYS - 2
-- A segment closes at this part of the time or of the bytes. The ring has room for both kinds.
local BY_TIME, BY_SIZE = 14, 16

local clock = redis.call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)
local listed = redis.call('GET', KEYS[2]) or '[]'
local segments = cjson.decode(listed)

-- The caller's view of the settings may be old, and what `set` has just deleted must stay gone.
local life, budget = 0, 0
local model = redis.call('HMGET', KEYS[1], 'settings', 'books')
if model[1] and cjson.decode(model[2]).generation == tonumber(ARGV[1]) then
  local settings = cjson.decode(model[1])
  life, budget = 1000 * (settings.remember or 0), settings.remember_budget or 0
end

local function key_of(segment)
  return KEYS[3 + segment.slot]
end

local function trim_and_save(only_newest_changed)
  local total = 0
  for _, segment in ipairs(segments) do total = total + segment.bytes end
  while segments[1] and (total > budget or segments[1].last + life <= now) do
    total = total - segments[1].bytes
    redis.call('UNLINK', key_of(table.remove(segments, 1)))
    only_newest_changed = false
  end
  if segments[1] then
    local newest = segments[#segments]
    -- Encoding them all would double the time that one verdict takes.
    listed = only_newest_changed and listed:match('^(.*){') .. cjson.encode(newest) .. ']'
      or cjson.encode(segments)
    redis.call('SET', KEYS[2], listed, 'PXAT', newest.last + life)
  else
    redis.call('UNLINK', unpack(KEYS, 2))
  end
end

