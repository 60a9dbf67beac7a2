-- Returns the stored copy of a response, or else settles who fetches it.
local log, record, lock = unpack(KEYS)
local owner, seen, leaseMs = unpack(ARGV)

local newest = redis.call('XREVRANGE', log, '+', '-', 'COUNT', 1)[1]
local head = newest and newest[1] or ''

local version = redis.call('HGET', record, 'version')
if version and version ~= seen then
  local at, mark, meta, body = unpack(redis.call('HMGET', record, 'at', 'mark', 'meta', 'body'))
  local now = redis.call('TIME')
  return {'copy', head, tostring(math.max(now[1] * 1000 + math.floor(now[2] / 1000) - at, 0)), version, mark, meta, body}
end

-- A lock is one sign and its owner. The sign is '-' while nobody waits, '+' once
-- somebody does, '!' after a failure and '=' after an answer that is not shared.
if redis.call('SET', lock, '-' .. owner, 'NX', 'PX', leaseMs) then
  return {'won', head}
end
local held = redis.call('GET', lock)
local sign, holder = held:sub(1, 1), held:sub(2)
if sign == '=' then
  return {'alone', head}
elseif holder == owner and sign ~= '!' then -- an earlier claim won, and its answer was lost
  redis.call('PEXPIRE', lock, leaseMs)
  return {'won', head}
elseif sign == '-' then
  redis.call('SETRANGE', lock, 0, '+')
end
return {sign == '!' and 'failed' or 'held', head, tostring(redis.call('PTTL', lock))}
