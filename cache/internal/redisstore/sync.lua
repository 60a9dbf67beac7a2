-- Renews leases, appends purges to the log, and returns the log from the entry fromID on.
-- ARGV holds an owner for each lock in KEYS, and then the purges. The reply starts with
-- 'full' if Redis is over maxmemory, and otherwise with ''.
local log = KEYS[1]
local fromID, channel, leaseMs, length = unpack(ARGV, 1, 4)

-- The probe never exists, so this writes nothing. Redis still refuses it when it is full or read-only.
local probe = log .. ':probe'
local refusal = redis.pcall('SET', probe, '', 'XX')
refusal = type(refusal) == 'table' and refusal.err
local full = refusal and refusal:find('OOM', 1, true)
if refusal and not full then
  return redis.error_reply(refusal)
elseif full then
  -- A full Redis lets a script go on writing once it has begun, and DEL is always allowed.
  -- Purges must get through, and the log's length bounds what they add.
  redis.call('DEL', probe)
end

for i = 2, #KEYS do
  local held = redis.call('GET', KEYS[i])
  if held and held:find('^[-+]') and held:sub(2) == ARGV[3 + i] then
    redis.call('PEXPIRE', KEYS[i], leaseMs)
  end
end

if redis.call('EXISTS', log) == 0 then
  redis.call('XADD', log, '*', 'purge', '') -- Replicas remember this entry's ID, and so notice if the log is lost.
end
local first = 4 + #KEYS
for i = first, #ARGV do
  redis.call('XADD', log, 'MAXLEN', '~', length, '*', 'purge', ARGV[i])
end
if #ARGV >= first then
  redis.call('PUBLISH', channel, '')
end

local entries = fromID ~= '' and redis.call('XRANGE', log, fromID, '+') or {}
if not entries[1] or entries[1][1] ~= fromID then
  entries = redis.call('XRANGE', log, '-', '+')
end
local flat = {full and 'full' or ''}
for _, entry in ipairs(entries) do
  flat[#flat + 1] = entry[1]
  flat[#flat + 1] = entry[2][2]
end
return flat
