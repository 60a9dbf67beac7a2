-- Stores ARGV[2] under KEYS[1] if that still holds ARGV[1], and returns 1 if it did.
if (redis.call('GET', KEYS[1]) or '') ~= ARGV[1] then
  return 0
end
redis.call('SET', KEYS[1], ARGV[2])
return 1
