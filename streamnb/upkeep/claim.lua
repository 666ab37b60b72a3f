#!lua flags=allow-oom
-- claim.lua: become the one process that may replace a model. Any other's next step fails.
-- KEYS[1]  the claim        KEYS[2]  the model's hash
-- ARGV     our name, the claim's life in milliseconds
-- Result   the generation in use; 0 if there is no model
redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2])
return live_generation()
