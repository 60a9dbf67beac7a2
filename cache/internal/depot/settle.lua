-- Ends a lease: stores what was fetched, unlocks, and wakes whoever waits.
-- A record and its lock follow the first three keys, for each record.
local lock, order, sizes = KEYS[1], KEYS[2], KEYS[3]
local owner, channel, name, sign, signMs, budget, mark = unpack(ARGV, 1, 7)

local held = redis.call('GET', lock)
if not held or held:sub(2) ~= owner then
  return 0 -- deposed
end
local awaited = held:sub(1, 1) == '+'

local function drop(record)
  local size = redis.call('HGET', sizes, record)
  redis.call('UNLINK', record)
  redis.call('ZREM', order, record)
  if size then
    redis.call('HDEL', sizes, record)
    redis.call('HINCRBY', sizes, 'total', -size)
  end
end

-- Drops the oldest records until size more bytes fit.
local function makeRoom(size)
  while (redis.call('HGET', sizes, 'total') or 0) + size > budget do
    local oldest = redis.call('ZRANGE', order, 0, 0)[1]
    if not oldest then
      return redis.call('DEL', sizes)
    end
    drop(oldest)
  end
end

local function store(record, version, lifeMs, meta, body)
  local size = 512 + #meta + math.ceil(#body * 1.25) -- the allocator rounds up by as much as a quarter
  drop(record)
  if size > budget / 8 then
    sign = '='
    return
  end
  makeRoom(size)
  local now = redis.call('TIME')
  local at = string.format('%d', now[1] * 1000 + math.floor(now[2] / 1000))
  redis.call('HSET', record, 'version', version, 'at', at, 'mark', mark, 'meta', meta, 'body', body)
  redis.call('PEXPIRE', record, lifeMs)
  redis.call('ZADD', order, at, record)
  redis.call('HSET', sizes, record, size)
  redis.call('HINCRBY', sizes, 'total', size)
  redis.call('EXPIRE', order, 86400)
  redis.call('EXPIRE', sizes, 86400)
end

if #KEYS > 3 then
  local info = redis.pcall('INFO', 'memory')
  local maxmemory = type(info) == 'string' and tonumber(info:match('\nmaxmemory:(%d+)')) or 0
  budget = math.min(tonumber(budget), maxmemory > 0 and maxmemory / 4 or math.huge)
end
for i = 4, #KEYS, 2 do
  -- Whoever is fetching a record for the fleet will have a newer one.
  local other = redis.call('GET', KEYS[i + 1])
  if not other or other:sub(2) == owner or other:find('^[!=]') then
    store(KEYS[i], unpack(ARGV, 2 * i, 2 * i + 3))
  end
end

if sign == '?' then -- a failure that counts only if others were waiting
  sign = awaited and '!' or ''
end
if sign == '' then
  redis.call('DEL', lock)
else
  redis.call('SET', lock, sign .. owner, 'PX', signMs)
end
if awaited then
  redis.call('PUBLISH', channel, name)
end
return 1
