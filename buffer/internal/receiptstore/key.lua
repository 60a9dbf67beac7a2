-- One step of an attempt to store the write of an idempotency key. Each step
-- is safe to repeat.
--
-- The hash holds the request's fingerprint in "print", and its "receipt". It also
-- holds either "stored", or a field for each attempt that may have stored the write.
local key, step, attempt, fingerprint, receipt, ttl = KEYS[1], unpack(ARGV)
local maxAttempts = 16

local was = redis.call('HMGET', key, 'print', 'receipt', 'stored')
if step == 'forget' then
  if was[2] == receipt then redis.call('DEL', key) end
  return {'fresh', ''}
end
if was[1] and was[1] ~= fingerprint then return {'taken', ''} end
if was[3] then return {'stored', was[2]} end
receipt = was[2] or receipt

redis.call('HDEL', key, attempt)
local others = math.max(redis.call('HLEN', key) - 2, 0)
if step == 'begin' then
  -- Attempts beyond the bound share the field "many", which is never withdrawn.
  redis.call('HSET', key, 'print', fingerprint, 'receipt', receipt, others < maxAttempts and attempt or 'many', '')
elseif step == 'confirm' then
  redis.call('DEL', key)
  redis.call('HSET', key, 'print', fingerprint, 'receipt', receipt, 'stored', '1')
elseif others == 0 then
  redis.call('DEL', key)
end
redis.call('PEXPIRE', key, ttl)
return {others > 0 and 'doubtful' or 'fresh', receipt}
