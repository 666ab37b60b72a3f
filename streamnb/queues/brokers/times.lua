#!lua flags=allow-oom
-- times.lua: record when lessons were first taken. They wait while Redis is full, and keep these.
-- KEYS[1]  sorted set: a lesson's identity -> its time in microseconds
-- ARGV     seconds to keep the set, how many of the latest to keep, then time/identity pairs
-- Result   nothing
local times_key, seconds, most = KEYS[1], ARGV[1], tonumber(ARGV[2])
redis.call('ZADD', times_key, unpack(ARGV, 3))
redis.call('ZREMRANGEBYRANK', times_key, 0, -most - 1)
redis.call('EXPIRE', times_key, seconds)
