#!lua flags=allow-oom
-- attempts.lua: record how often messages were tried. Classifying must go on when Redis is full.
-- KEYS[1]  hash: a message's identity -> its unfinished attempts
-- ARGV     seconds to keep the hash, then identity/count pairs. A count of 0 deletes.
-- Result   nothing
local attempts_key, seconds = KEYS[1], ARGV[1]
for i = 2, #ARGV, 2 do
  if ARGV[i + 1] == '0' then
    redis.call('HDEL', attempts_key, ARGV[i])
  else
    redis.call('HSET', attempts_key, ARGV[i], ARGV[i + 1])
  end
end
redis.call('EXPIRE', attempts_key, seconds)
