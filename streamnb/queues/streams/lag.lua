#!lua flags=no-writes
-- lag.lua: count what the queues hold.
-- Result  {unread and pending to classify, the same to learn, verdicts, dead letters}
local function lag(queue)
  local group = groups_of(queue.key)[GROUP] or { pending = 0 }
  local at_most = math.max(0, redis.call('XLEN', queue.key) - group.pending)
  -- Once entries were deleted unread, Redis gives no lag or too high a one.
  return math.min(group.lag or at_most, at_most), group.pending
end

local unread, pending = lag(queues.classify)
local unread_lessons, pending_lessons = lag(queues.learn)
return {
  unread, pending, unread_lessons, pending_lessons,
  redis.call('XLEN', verdicts_key), redis.call('XLEN', dead_key),
}
