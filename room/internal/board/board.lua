-- One replica's exchange with the board. board.go explains the input and the result.

local META = KEYS[1]     -- JSON: the board's id and its server, the last number, and the length of the list
local NEWS = KEYS[2]     -- room, by the number of its latest change
local LIST = KEYS[3]     -- the JSON of each Entry, by room
local REPLICAS = KEYS[4] -- "heard:enforced" of each replica

-- A replica counts as running for ALIVE after its last exchange, and is forgotten after FORGOTTEN.
local ALIVE, FORGOTTEN, PAGE_SIZE = 3000, 60000, 500

local post = cjson.decode(ARGV[1])
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)

local function int(n)
  return string.format('%.0f', n)
end

-- Redis refuses to add data beyond its maxmemory only as a script's first write.
redis.call('HDEL', REPLICAS, post.replica)

local info = redis.pcall('INFO', 'server')
local server = type(info) == 'string' and string.match(info, 'run_id:(%x+)') or ''
local decoded, meta = pcall(cjson.decode, redis.call('GET', META))
local changed = not decoded or type(meta) ~= 'table' or meta.server ~= server or meta.listed ~= redis.call('HLEN', LIST)
  or post.id == meta.id and post.cursor > meta.last or meta.last > 0 and redis.call('ZCARD', NEWS) == 0

local function announce(room)
  meta.last, changed = meta.last + 1, true
  redis.call('ZADD', NEWS, int(meta.last), room)
end

-- Something may have been lost. A new id makes every replica read all, and send all that it knows.
if changed then
  redis.call('UNLINK', NEWS, REPLICAS)
  meta = {id = math.max(now, post.id + 1), born = now, server = server, last = 0, vouched = false}
  local entries = redis.call('HGETALL', LIST)
  for i = 1, #entries, 2 do
    announce(entries[i])
  end
end
local current = post.id == meta.id

for _, entry in ipairs(post.entries or {}) do
  local stored = redis.call('HGET', LIST, entry.room)
  if not stored or cjson.decode(stored).changed < entry.changed then
    redis.call('HSET', LIST, entry.room, cjson.encode(entry))
    announce(entry.room)
  end
end
for _, entry in ipairs(post.forget or {}) do
  local stored = redis.call('HGET', LIST, entry.room)
  if stored and cjson.decode(stored).changed == entry.changed then
    redis.call('HDEL', LIST, entry.room)
    redis.call('ZREM', NEWS, entry.room)
    announce('')
  end
end
for _, room in ipairs(post.news or {}) do
  announce(room)
end
if post.vouches and current and not meta.vouched then
  meta.vouched, changed = true, true
end
if changed then
  meta.listed = redis.call('HLEN', LIST)
  redis.call('SET', META, cjson.encode(meta))
end

local result = {id = meta.id, now = now, age = now - meta.born, vouched = meta.vouched, last = meta.last, cursor = meta.last, silent = 0}

if not post.leaving then
  redis.call('HSET', REPLICAS, post.replica, int(now) .. ':' .. int(current and post.enforced or 0))
end
local replicas = redis.call('HGETALL', REPLICAS)
for i = 1, #replicas, 2 do
  local heard, enforced = string.match(replicas[i + 1], '(%d+):(%d+)')
  if now - heard < ALIVE then
    result.enforced = result.enforced or {}
    table.insert(result.enforced, tonumber(enforced))
  elseif now - heard < FORGOTTEN then
    result.silent = result.silent + 1
  else
    redis.call('HDEL', REPLICAS, replicas[i])
  end
end

local cursor = current and post.cursor or 0
local page = cursor < meta.last and redis.call('ZRANGEBYSCORE', NEWS, '(' .. int(cursor), '+inf', 'WITHSCORES', 'LIMIT', 0, PAGE_SIZE) or {}
for i = 1, #page, 2 do
  result.news = result.news or {}
  table.insert(result.news, page[i])
end
if #page == 2 * PAGE_SIZE then
  result.cursor = tonumber(page[#page])
end
for _, stored in ipairs(result.news and redis.call('HMGET', LIST, unpack(result.news)) or {}) do
  if stored then
    result.entries = result.entries or {}
    table.insert(result.entries, cjson.decode(stored))
  end
end
return cjson.encode(result)
