-- One step of an attempt to store the write of an idempotency key. Each step
-- bears repeating.
--
-- The hash holds print and receipt, and then either stored, or a field for each
-- attempt that may have stored the write.
local key, step, attempt, print, receipt, life = KEYS[1], unpack(ARGV)
local mostAttempts = 16

local was = redis.call('HMGET', key, 'print', 'receipt', 'stored')
if was[1] and was[1] ~= print then return {'taken', ''} end
if was[3] then return {'stored', was[2]} end
receipt = was[2] or receipt

redis.call('HDEL', key, attempt)
local others = math.max(redis.call('HLEN', key) - 2, 0)
if step == 'begin' then
  -- Nothing withdraws the field "many".
  redis.call('HSET', key, 'print', print, 'receipt', receipt, others < mostAttempts and attempt or 'many', '')
elseif step == 'confirm' then
  redis.call('DEL', key)
  redis.call('HSET', key, 'print', print, 'receipt', receipt, 'stored', '1')
elseif others == 0 then
  redis.call('DEL', key)
end
redis.call('PEXPIRE', key, life)
return {others > 0 and 'doubtful' or 'fresh', receipt}
