-- shared.lua: pasted at the top of every script in this folder.
-- KEYS[1], KEYS[2]  streams: messages to classify, and a record of each batch sent
-- KEYS[3], KEYS[4]  streams: the same for messages to learn
-- KEYS[5], KEYS[6]  streams: verdicts and dead letters
-- KEYS[7]           stream: checkpoints among the verdicts. An id is the bytes published so far
-- KEYS[8]           hash: `dead_bytes`, and in partition 0 the number of `partitions`
-- The scripts for events work in other slots too, and say when they take none of these keys.
local queues = {
  classify = { name = 'classify', key = KEYS[1], sizes = KEYS[2] },
  learn = { name = 'learn', key = KEYS[3], sizes = KEYS[4] },
}
local verdicts_key, dead_key, checkpoints_key, metadata_key = KEYS[5], KEYS[6], KEYS[7], KEYS[8]
local SHARED_KEYS = 8
local GROUP = 'workers'
local TRIM_LIMIT = 4000
local MAX_FIELD_VALUES = 2000 -- unpack fails near 8,000
local READ_FIELDS = [[action automatic categories content_bytes content_key explain features
  first_entry id key label labels mail metadata model multi_label numbers origin perplexity source
  submitted text texts title top top_probabilities user version]]
local ENTRY_BYTES = 40 -- About what Redis spends on a stream entry besides its values.

local function as_table(flat)
  local result = {}
  for i = 1, #flat, 2 do result[flat[i]] = flat[i + 1] end
  return result
end

local function now_microseconds()
  local time = redis.call('TIME')
  return time[1] * 1e6 + time[2]
end

-- Return a stream's consumer groups, by name.
local function groups_of(key)
  local groups = {}
  if redis.call('EXISTS', key) == 1 then
    for _, flat in ipairs(redis.call('XINFO', 'GROUPS', key)) do
      local group = as_table(flat)
      groups[group.name] = group
    end
  end
  return groups
end

-- The halves of an id have 64 bits, more than a Lua number holds, so compare them as padded text.
local function sortable(id)
  local time, sequence = id:match('(%d+)-(%d+)')
  return ('0'):rep(20 - #time) .. time .. ('0'):rep(20 - #sequence) .. sequence
end

-- Return the lowest id that some group has yet to finish, or `bound` if that is lower.
local function first_unfinished(key, groups, bound)
  for name, group in pairs(groups) do
    local id = group['last-delivered-id']
    local time, sequence = id:match('(%d+)-(%d+)')
    if group.pending > 0 then
      id = redis.call('XPENDING', key, name, '-', '+', 1)[1][1]
    elseif #sequence < 15 then
      id = ('%s-%.0f'):format(time, sequence + 1)
    end
    if not bound or sortable(id) < sortable(bound) then bound = id end
  end
  return bound
end

-- Delete entries below an id, a bounded number a call. Return whether none is left.
local function trim(key, id)
  -- Only the approximate form takes a limit, and it stops short of the last node.
  if redis.call('XTRIM', key, 'MINID', '~', id, 'LIMIT', TRIM_LIMIT) > TRIM_LIMIT / 2 then
    return false
  end
  redis.call('XTRIM', key, 'MINID', id)
  return true
end

-- Delete finished messages. Return whether none is left, and the id of the first unfinished one.
local function trim_queue(queue)
  local groups = groups_of(queue.key)
  if not groups[GROUP] then return true, '0-0' end
  local id = first_unfinished(queue.key, groups)
  local messages_done, sizes_done = trim(queue.key, id), trim(queue.sizes, id)
  return messages_done and sizes_done, id
end

local function trim_verdicts(retention_ms)
  local oldest = math.max(0, math.floor(now_microseconds() / 1000) - retention_ms)
  local id = first_unfinished(verdicts_key, groups_of(verdicts_key), ('%.0f-0'):format(oldest))
  trim(verdicts_key, id)
  -- A call adds one checkpoint at most, so this keeps up.
  for _, checkpoint in ipairs(redis.call('XRANGE', checkpoints_key, '-', '+', 'COUNT', 4)) do
    if sortable(checkpoint[2][2]) < sortable(id) then
      redis.call('XDEL', checkpoints_key, checkpoint[1])
    end
  end
  if redis.call('XLEN', verdicts_key) == 0 then redis.call('UNLINK', checkpoints_key) end
end

-- Checkpoint the verdicts just published, then delete whole batches over `max_bytes` back.
local function bound_verdicts(first_id, bytes, max_bytes)
  local last = redis.call('XREVRANGE', checkpoints_key, '+', '-', 'COUNT', 1)[1]
  -- An empty stream remembers its last id.
  if not last then redis.call('UNLINK', checkpoints_key) end
  local total = (last and last[1]:match('%d+') or 0) + bytes + ENTRY_BYTES
  redis.call('XADD', checkpoints_key, ('%.0f-0'):format(total), 'first', first_id)
  if total <= max_bytes then return 0 end
  local cutoff, length = ('%.0f-0'):format(total - max_bytes), redis.call('XLEN', verdicts_key)
  local oldest_kept = redis.call('XRANGE', checkpoints_key, cutoff, '+', 'COUNT', 1)[1][2][2]
  trim(verdicts_key, first_unfinished(verdicts_key, groups_of(verdicts_key), oldest_kept))
  trim(checkpoints_key, cutoff)
  return length - redis.call('XLEN', verdicts_key)
end

-- Return how many of a queue's messages are unread, and how many are pending.
local function lag(queue)
  local group = groups_of(queue.key)[GROUP] or { pending = 0 }
  local at_most = math.max(0, redis.call('XLEN', queue.key) - group.pending)
  -- Once entries were deleted unread, Redis gives no lag or too high a one.
  return math.min(group.lag or at_most, at_most), group.pending
end

local function count_partitions(at_least)
  local count = tonumber(redis.call('HGET', metadata_key, 'partitions') or 1)
  if at_least > count then redis.call('HSET', metadata_key, 'partitions', at_least) end
  return math.max(count, at_least)
end

-- Return what a message's fields weigh, with any content that has a key of its own.
local function size_of(fields)
  local bytes = 0
  for i = 2, #fields, 2 do
    bytes = bytes + #fields[i]
    if fields[i - 1] == 'content_bytes' then
      bytes = bytes + math.min(tonumber(fields[i]:match('^%d+$')) or 0, 2 ^ 26)
    end
  end
  return bytes
end

-- Count a dead letter in or out. The estimate is not worth failing for after a write.
local function count_dead(fields, sign)
  redis.pcall('HINCRBY', metadata_key, 'dead_bytes', sign * (size_of(fields) + ENTRY_BYTES))
end

local function delete_dead(letter)
  redis.call('XDEL', dead_key, letter[1])
  count_dead(letter[2], -1)
end

-- Redis does not roll back, so fail now if a write would fail after an acknowledgement.
local function check_writable(key)
  redis.call('XLEN', key)
  if not redis.acl_check_cmd('XADD', key, '*', 'field', 'value') then
    error({ err = 'NOPERM this user may not run XADD on ' .. key })
  end
end

-- Return a message's names and values. Of too many to pass on, drop only those that workers ignore.
local function passable(fields)
  if #fields <= MAX_FIELD_VALUES then return fields end
  local kept, rest = { unpack(fields, 1, MAX_FIELD_VALUES) }, {}
  for i = MAX_FIELD_VALUES + 1, #fields, 2 do rest[fields[i]] = fields[i + 1] end
  for name in READ_FIELDS:gmatch('%S+') do
    if rest[name] then
      kept[#kept + 1] = name
      kept[#kept + 1] = rest[name]
    end
  end
  return kept
end

-- Write a dead letter: the message's fields, if it still exists, then three of our own.
local function bury(queue, id, reason)
  local entry = redis.call('XRANGE', queue.key, id, id)[1]
  local letter = entry and passable(entry[2]) or {}
  for _, value in ipairs({ 'dead_queue', queue.name, 'dead_entry', id, 'dead_reason', reason }) do
    letter[#letter + 1] = value
  end
  redis.call('XADD', dead_key, '*', unpack(letter))
  count_dead(letter, 1)
end

