-- Records that the replica in ARGV[1] is alive, and counts those that are. It returns the
-- count, and the error with which Redis refuses to grow, or ''.
--
-- A Redis over maxmemory refuses an addition only as a script's first write. The replicas
-- must be counted then too, since each is about to take its share of every limit.

local ALIVE = 3

local now = tonumber(redis.call('TIME')[1])
local added = redis.pcall('ZADD', KEYS[1], now, ARGV[1])
redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', '(' .. (now - ALIVE))
-- These are from before the clock stepped back.
redis.call('ZREMRANGEBYSCORE', KEYS[1], '(' .. (now + ALIVE), '+inf')

local refusal = type(added) == 'table' and added.err or ''
if refusal ~= '' then
  redis.call('ZADD', KEYS[1], now, ARGV[1])
end
return {redis.call('ZCARD', KEYS[1]), refusal}
