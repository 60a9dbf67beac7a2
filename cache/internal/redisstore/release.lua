-- Stores what was fetched, releases the lock, and notifies the replicas that wait.
-- After the first three, KEYS holds two keys for each record: its own and its lock's.
-- claim.lua explains the markers of a lock.
local lock, order, sizes = KEYS[1], KEYS[2], KEYS[3]
local owner, channel, name, marker, markerMs, budget, logID = unpack(ARGV, 1, 7)

local held = redis.call('GET', lock)
if not held or held:sub(2) ~= owner then
  return 0 -- The lease has expired, and another replica may hold the lock.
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

local function store(record, version, ttlMs, meta, body)
  local size = 512 + #meta + math.ceil(#body * 1.25) -- The allocator rounds up by as much as a quarter.
  drop(record)
  if size > budget / 8 then
    marker = '='
    return
  end
  makeRoom(size)
  local now = redis.call('TIME')
  local at = string.format('%d', now[1] * 1000 + math.floor(now[2] / 1000))
  redis.call('HSET', record, 'version', version, 'run', currentRun(), 'at', at, 'mark', logID, 'meta', meta, 'body', body)
  redis.call('PEXPIRE', record, ttlMs)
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
  -- Skip a record that another replica is fetching now, since its copy will be newer.
  local other = redis.call('GET', KEYS[i + 1])
  if not other or other:sub(2) == owner or other:find('^[!=]') then
    store(KEYS[i], unpack(ARGV, 2 * i, 2 * i + 3))
  end
end

if marker == '?' then -- This failure counts only if another replica was waiting.
  marker = awaited and '!' or ''
end
if marker == '' then
  redis.call('DEL', lock)
else
  redis.call('SET', lock, marker .. owner, 'PX', markerMs)
end
if awaited then
  redis.call('PUBLISH', channel, name)
end
return 1
