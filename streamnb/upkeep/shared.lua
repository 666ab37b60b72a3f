-- shared.lua: pasted at the top of every script in this folder.
-- KEYS[1]  the claim        KEYS[2]  the model's hash
-- ARGV[1]  our name         ARGV[2]  the claim's life in milliseconds
local function keep_claim()
  return redis.call('GET', KEYS[1]) == ARGV[1] and redis.call('PEXPIRE', KEYS[1], ARGV[2])
end

-- A damaged model must still be replaceable.
local function read_books()
  local parsed, books = pcall(cjson.decode, redis.call('HGET', KEYS[2], 'books'))
  return parsed and type(books) == 'table' and books or {}
end

local function live_generation()
  return tonumber(read_books().generation) or 0
end

