#!lua
-- keep.lua: put a message on the review list, if there is room.
-- KEYS[1]  sorted set: name -> when it expires, in milliseconds
-- KEYS[2]  hash: name -> its size in bytes; `full` -> 0 while messages are being turned away
-- KEYS[3]  hash: the message
-- ARGV     its name, its size, the most messages, the most bytes, its lifetime in milliseconds,
--          then its fields and values
-- Result   1 if there may be room for another; 0 if the list is full
local order_key, sizes_key, message_key = KEYS[1], KEYS[2], KEYS[3]
local name, size = ARGV[1], tonumber(ARGV[2])
local most_messages, most_bytes, lifetime = tonumber(ARGV[3]), tonumber(ARGV[4]), tonumber(ARGV[5])

local time = redis.call('TIME')
local now = time[1] * 1000 + time[2] / 1000
for _, expired in ipairs(redis.call('ZRANGE', order_key, 0, now, 'BYSCORE')) do
  redis.call('ZREM', order_key, expired)
  redis.call('HDEL', sizes_key, expired, 'full')
end

if redis.call('EXISTS', message_key) == 1 then return 1 end
local bytes = size
for _, each in ipairs(redis.call('HVALS', sizes_key)) do bytes = bytes + each end
local waiting = redis.call('ZCARD', order_key)
if waiting >= most_messages or bytes > most_bytes then
  if waiting > 0 and size <= most_bytes then redis.call('HSET', sizes_key, 'full', 0) end
  return waiting < most_messages and 1 or 0
end

redis.call('HSET', message_key, unpack(ARGV, 6))
redis.call('PEXPIRE', message_key, lifetime)
redis.call('ZADD', order_key, now + lifetime, name)
redis.call('HSET', sizes_key, name, size)
for _, key in ipairs({order_key, sizes_key}) do
  if redis.call('PTTL', key) < lifetime then redis.call('PEXPIRE', key, lifetime) end
end
return 1
