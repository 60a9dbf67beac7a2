-- Sets a receipt if it is absent, or if its text begins with a prefix. An empty
-- prefix matches only an absent receipt.
local key, prefix, text, ttl = KEYS[1], unpack(ARGV)

local was = redis.call('GET', key)
if not was or prefix ~= '' and was:sub(1, #prefix) == prefix then
  redis.call('SET', key, text, 'PX', ttl)
end
return 1
