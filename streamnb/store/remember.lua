#!lua
-- remember.lua: add a batch of verdicts to the newest segment, or to a new one.
-- ARGV[2]  the bytes that the batch will take, with its documents
-- ARGV[3]  the batch's verdicts
-- ARGV[4…] a lone document's id and what is kept of it, which saves a round trip
-- Result   the segment's slot, for the caller to add more documents to, which here would take twice
--          as long; nil if `remember` is off by now, or the model was replaced
local bytes = tonumber(ARGV[2])
if life == 0 then return false end

local newest = segments[#segments]
local is_open = newest and newest.last + life > now and now - newest.first < life / BY_TIME
  and newest.bytes + bytes <= budget / BY_SIZE
if not is_open then
  newest = {slot = newest and (newest.slot + 1) % SLOTS or 0, first = now, bytes = 0, batches = 0}
  if #segments == SLOTS then table.remove(segments, 1) end
  segments[#segments + 1] = newest
  redis.call('UNLINK', key_of(newest))
end
redis.call('HSET', key_of(newest), '\0' .. newest.batches, ARGV[3], unpack(ARGV, 4))
newest.last, newest.bytes, newest.batches = now, newest.bytes + bytes, newest.batches + 1
redis.call('PEXPIREAT', key_of(newest), now + life)
trim_and_save(is_open)
return newest.slot
