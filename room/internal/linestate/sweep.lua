
-- Frees what a room holds that no replica serves any more. It follows sets.lua, and
-- returns when to come again: at once for 'more', in a while for 'later', or 'done'.
--
-- Tickets are signed, so the line itself lasts as long as its small State does. The
-- sets only keep a ticket or an account from being used twice.

local UNSERVED, ABANDONED, FORGOTTEN = 5000, 3600000, 30 * 24 * 3600000

local decoded, stored = pcall(cjson.decode, redis.pcall('GET', STATE))
local unserved = now - (decoded and type(stored) == 'table' and tonumber(stored.now) or 0)
if unserved < UNSERVED then
  return 'later'
elseif unserved >= FORGOTTEN then
  redis.call('UNLINK', unpack(KEYS))
  return 'done'
end

-- The first adds nothing, but Redis refuses it if it is over its maxmemory. The second lets
-- the script write all the same.
local outOfMemory = type(redis.pcall('ZADD', REPLICAS, 'XX', 0, '')) == 'table'
redis.call('ZREM', REPLICAS, '')

-- Just after an outage every room looks unserved, so its replicas get time to come back.
if (stored.found_unserved or 0) < stored.now then
  stored.found_unserved = now
  redis.call('SET', STATE, cjson.encode(stored))
end
if now - stored.found_unserved < UNSERVED then
  return 'later'
end

if outOfMemory or unserved >= ABANDONED then
  redis.call('UNLINK', PLACES, ANSWERED, AWAITING_SEAT, LAST_CLAIM, CHECKPOINTS, REPLICAS, REPORTED, RETURNED, ADDRESSES, LEFT)
end
trimLeases(now)
trimFeed()
stored.inside = stored.presumed + redis.call('ZCARD', LEASES)
redis.call('SET', STATE, cjson.encode(stored))

if sweeping then
  return 'more'
end
return unserved < ABANDONED and 'later' or 'done'
