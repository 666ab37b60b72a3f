#!lua flags=allow-oom
-- sweep.lua: delete hashes, except those of the generation in use.
-- KEYS[3…] hashes of the model
-- Result   1; nil if the claim is lost
if not keep_claim() then return false end
local live = live_generation()
for index = 3, #KEYS do
  if tonumber(KEYS[index]:match('}:(%d+):')) ~= live then redis.call('UNLINK', KEYS[index]) end
end
return 1
