-- Claims a prefix for one installation, or renews the claim.
--
-- KEYS[1] is a hash. Its field "since" is when the owner first claimed the prefix, in
-- milliseconds, and each other field names one of the owner's signing keys.
-- ARGV[1] is how long the claim lasts. ARGV[2] is the "since" that the caller was
-- last given, or 0. The rest name the caller's keys.
--
-- It returns "since", or 0 if the prefix belongs to another installation.
local claim, life, known = KEYS[1], ARGV[1], tonumber(ARGV[2])
local stored = tonumber(redis.call('HGET', claim, 'since'))

local missing = {}
for i = 3, #ARGV do
  if redis.call('HEXISTS', claim, ARGV[i]) == 0 then
    missing[#missing + 1] = ARGV[i]
  end
end

-- A replica is of the owner if it has one of its keys, as in a rotation, or if it was
-- so before its keys were replaced.
if stored and #missing == #ARGV - 2 and stored ~= known then
  if known == 0 or known > stored then
    return 0
  end
  -- Redis lost the claim, and a newcomer was quicker than the owner.
  redis.call('DEL', claim)
  stored = nil
end

-- A Redis over maxmemory refuses an addition only as a script's first write. Without its
-- claim, a replica could not even help to free memory.
redis.call('PEXPIRE', claim, life)

local time = redis.call('TIME')
local since = stored or time[1] * 1000 + math.floor(time[2] / 1000)
if known ~= 0 and known < since then
  since = known
end
if since ~= stored then
  redis.call('HSET', claim, 'since', string.format('%.0f', since))
end
for _, key in ipairs(missing) do
  redis.call('HSET', claim, key, 1)
end
redis.call('PEXPIRE', claim, life)
return since
