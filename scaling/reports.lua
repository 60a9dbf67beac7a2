-- Posts one replica's report, and returns the others' as name, age and text.
--
-- A copy of the latest report, the checkpoint, outlasts the replicas. With the action 'save'
-- this report becomes the checkpoint. With 'load' the checkpoint is returned under an empty name.
local reports, checkpoint = KEYS[1], KEYS[2]
local replica, report, keepMs = ARGV[1], ARGV[2], tonumber(ARGV[3])
local action, keepCheckpointMs = ARGV[4], ARGV[5]

local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local function stamped(text) return string.format('%d %s', now, text) end

-- A full Redis refuses a script whose first write may take memory, but lets one finish that
-- began by deleting. Each replica only replaces its own report, so the memory stays bounded.
redis.call('HDEL', reports, replica)
local fields = redis.call('HGETALL', reports)
redis.call('HSET', reports, replica, stamped(report))
redis.call('PEXPIRE', reports, keepMs)

local reply = {}
local function add(name, at, text)
  local n = #reply
  reply[n + 1], reply[n + 2], reply[n + 3] = name, string.format('%d', math.max(now - at, 0)), text
end

for i = 1, #fields, 2 do
  local at, text = fields[i + 1]:match('^(%d+) (.*)$')
  if not at or now - at > keepMs then
    redis.call('HDEL', reports, fields[i])
  else
    if now - at < 0 then
      -- The clock has stepped back. The report must age from now, or a dead replica would seem alive.
      redis.call('HSET', reports, fields[i], stamped(text))
    end
    add(fields[i], at, text)
  end
end

if action == 'save' then
  redis.call('SET', checkpoint, stamped(report), 'PX', keepCheckpointMs)
elseif action == 'load' then
  local at, text = (redis.call('GET', checkpoint) or ''):match('^(%d+) (.*)$')
  if at then
    add('', at, text)
  end
end
return reply
