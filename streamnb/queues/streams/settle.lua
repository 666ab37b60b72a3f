#!lua flags=allow-oom
-- settle.lua: publish what became of some messages and acknowledge them, in one step.
-- A message that is no longer pending was settled by another worker, and is skipped.
-- KEYS[7..] strings: the large contents of these messages
-- ARGV      queue, verdict retention in milliseconds, the entry id for each content key; then per
--           message its entry id and its outcome: a verdict in JSON, '!' and the reason for a dead
--           letter, or '' for a lesson taken
-- Result    how many messages this call settled
local queue, retention = queues[ARGV[1]], tonumber(ARGV[2])
local REJECTED = ('!'):byte()

check_writable(verdicts_key)
check_writable(dead_key)

local contents = {}
for i = 1, #KEYS - SHARED_KEYS do contents[ARGV[2 + i]] = KEYS[SHARED_KEYS + i] end

local settled = 0
for i = 3 + #KEYS - SHARED_KEYS, #ARGV, 2 do
  local id, outcome = ARGV[i], ARGV[i + 1]
  if redis.call('XACK', queue.key, GROUP, id) == 1 then
    settled = settled + 1
    if outcome:byte() == REJECTED then
      bury(queue, id, outcome:sub(2)) -- The dead letter keeps the content key.
    else
      if outcome ~= '' then
        redis.call('XADD', verdicts_key, '*', 'entry', id, 'verdict', outcome)
      end
      if contents[id] then redis.call('UNLINK', contents[id]) end
    end
  end
end

trim_queue(queue)
trim_verdicts(retention)
return settled
