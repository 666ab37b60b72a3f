-- send.lua: queue a batch of messages, all or none, at most once.
-- It has no `#!lua` line, so a Redis out of memory still answers a repeat and refuses only at the
-- first XADD. No other write may come before that one.
-- KEYS[9]    string: this sender's last batch number and result
-- KEYS[10..] strings: large contents, just uploaded with an expiry
-- ARGV      queue, batch number, seconds to remember it, messages, bytes, the queue's capacity
--           in messages and in bytes; then per message a count and that many names and values.
--           With no messages after the counts, it only asks whether there is room.
-- Result    {'sent', milliseconds and ids joined by spaces}, {'room', ''} if nothing was sent, or
--           {'full', the id of the first unfinished message, which moves while the queue drains}
local queue, sender_key = queues[ARGV[1]], KEYS[SHARED_KEYS + 1]
local number, remember_seconds = ARGV[2], ARGV[3]
local count, bytes = tonumber(ARGV[4]), tonumber(ARGV[5])
local max_count, max_bytes = tonumber(ARGV[6]), tonumber(ARGV[7])
local position = 8
local LISTED_BYTES = 32 * 1024 -- A smaller batch is not worth a worker's extra round trip.

local last_number, last_result = (redis.call('GET', sender_key) or '0 '):match('(%d+) (.*)')
-- A lower number is a delayed copy of a call that its sender no longer waits for.
if tonumber(number) <= tonumber(last_number) then return { 'sent', last_result } end

-- Each batch records the running total of bytes before and after it, and is trimmed with it.
local length, total_before, total = redis.call('XLEN', queue.key), 0, 0
local oldest = length > 0 and redis.call('XRANGE', queue.sizes, '-', '+', 'COUNT', 1)[1]
if oldest then
  total_before = tonumber(oldest[2][2])
  total = tonumber(redis.call('XREVRANGE', queue.sizes, '+', '-', 'COUNT', 1)[1][2][4])
end
if length > 0 and (length + count > max_count or total - total_before + bytes > max_bytes) then
  local _, first = trim_queue(queue)
  return { 'full', first }
end
if position > #ARGV then return { 'room', '' } end
for i = SHARED_KEYS + 2, #KEYS do -- A failover may have lost an upload.
  if redis.call('EXISTS', KEYS[i]) == 0 then return { 'room', '' } end
end

local now = now_microseconds()
local result, listing = { ('%.0f'):format(math.floor(now / 1000)) }, {}
for i = 1, count do
  local fields = { unpack(ARGV, position + 1, position + ARGV[position]) }
  position = position + #fields + 1
  if queue.name == 'learn' and not as_table(fields).submitted then
    fields[#fields + 1] = 'submitted'
    fields[#fields + 1] = ('%.0f'):format(now + i - 1)
  end
  result[i + 1] = redis.call('XADD', queue.key, '*', unpack(fields))
  if bytes >= LISTED_BYTES then listing[i] = (' %s:%d'):format(result[i + 1], size_of(fields)) end
end
for i = SHARED_KEYS + 2, #KEYS do redis.call('PERSIST', KEYS[i]) end
local joined = table.concat(result, ' ')
redis.call('SET', sender_key, number .. ' ' .. joined, 'EX', remember_seconds)

if length == 0 then redis.call('UNLINK', queue.sizes) end -- Someone may have emptied the queue.
-- This record is not worth failing for, once the messages are queued. claim.lua uses the listing.
redis.pcall('XADD', queue.sizes, result[#result], 'before', total, 'after', total + bytes,
  'listing', table.concat(listing))
return { 'sent', joined }
