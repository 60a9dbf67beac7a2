-- Returns the stored copy of a response, or else decides which replica fetches it.
-- Each reply starts with a ClaimStatus and the ID of the newest purge.
local log, record, lock = unpack(KEYS)
local owner, seenVersion, leaseMs = unpack(ARGV)

local newest = redis.call('XREVRANGE', log, '+', '-', 'COUNT', 1)[1]
local head = newest and newest[1] or ''

local function isOfThisRun()
  local run = redis.call('HMGET', record, 'run')[1]
  return not run or run == currentRun()
end

local version = redis.call('HGET', record, 'version')
if version and version ~= seenVersion and isOfThisRun() then
  local at, logID, meta, body = unpack(redis.call('HMGET', record, 'at', 'mark', 'meta', 'body'))
  local now = redis.call('TIME')
  return {'copy', head, tostring(math.max(now[1] * 1000 + math.floor(now[2] / 1000) - at, 0)), version, logID, meta, body}
end

-- The value of a lock is a marker of one character, followed by its owner:
--   '-'  The owner is fetching, and no other replica waits.
--   '+'  The owner is fetching, and must publish a notice when it has finished.
--   '!'  The fetch failed, and nobody may try again until the key expires.
--   '='  The response could not be shared, so each replica fetches for itself.
if redis.call('SET', lock, '-' .. owner, 'NX', 'PX', leaseMs) then
  return {'won', head}
end
local held = redis.call('GET', lock)
local marker, holder = held:sub(1, 1), held:sub(2)
if marker == '=' then
  return {'alone', head}
elseif holder == owner and marker ~= '!' then -- An earlier claim won, but its reply was lost.
  redis.call('PEXPIRE', lock, leaseMs)
  return {'won', head}
elseif marker == '-' then
  redis.call('SETRANGE', lock, 0, '+')
end
return {marker == '!' and 'failed' or 'held', head, tostring(redis.call('PTTL', lock))}
