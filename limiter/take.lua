-- Charges the buckets of many requests, each request all or none. bucket.go
-- explains the arithmetic. Times are in microseconds.
--
-- A key holds two doubles. For a bucket they are its tokens, and when that was.
-- For a window they are what has been used, as a negative, and when it ends.
-- A key expires when it would be full, so a missing one is full.
--
-- ARGV[1] packs how late it is at least, as clock.go explains, and then the
-- charges. The reply packs an answer for each charge, and then the time.

local CHARGE = '<BHdddd' -- flags, index in KEYS, cost, burst, rate, window
local FIRST, SPENT, SHADOW = 1, 2, 4
local ANSWER = '<Bdd' -- verdict, tokens left, time to the window's end
local UNTOUCHED, OVER, CHARGED = 0, 1, 2
local SLACK = 1e-9
-- A time further ahead of Redis's clock than this is taken for a mistake that has been put right.
local MAX_LEAD = 300e6

local call, pack, read, min, max = redis.call, struct.pack, struct.unpack, math.min, math.max

local time = call('TIME')
local now = time[1] * 1000000 + time[2]
local horizon = now + MAX_LEAD
local input = ARGV[1]
local at_least, position = read('<d', input)
if at_least <= horizon then
  now = max(now, at_least)
end
local stored = call('MGET', unpack(KEYS))

local buckets = {}

local function load(k, burst, rate, window)
  local tokens, at = burst, 0
  if stored[k] and #stored[k] >= 16 then
    tokens, at = read('<dd', stored[k])
  end
  -- Time must not move back, so a key from a replica whose clock is ahead sets the clock.
  local redated = at - window > horizon
  if not redated and at - window > now then
    now = at - window
  end
  if window == 0 then
    tokens, at = min(tokens + max(now - at, 0) * rate, burst), now
  elseif redated or at <= now then
    tokens, at = redated and tokens or 0, now - now % window + window
  end
  buckets[k] = {
    tokens = tokens, loaded = tokens, at = at, burst = burst, rate = rate, window = window, burned = 0, redated = redated,
  }
  return buckets[k]
end

local answers = {}
local request, size, refused = {}, 0, false

-- finish answers the current request, and undoes it if it was refused. A window
-- keeps all that it was charged up to the last charge that did not fit, or was spent.
local function finish()
  for i = 1, size do
    local c = request[i]
    if refused and c.verdict == CHARGED and not c.spent then
      c.left, c.verdict = c.left + c.taken, UNTOUCHED
      if c.bucket.burned <= #answers then
        c.bucket.tokens = c.bucket.tokens + c.taken
      end
    end
    answers[#answers + 1] = pack(ANSWER, c.verdict, c.left, c.bucket.at - now)
  end
  size, refused = 0, false
end

while position <= #input do
  local flags, k, cost, burst, rate, window
  flags, k, cost, burst, rate, window, position = read(CHARGE, input, position)
  if flags % 2 == FIRST then
    finish()
  end

  local b = buckets[k] or load(k, burst, rate, window)
  local quota = window > 0 and burst or 0
  local had = b.tokens + quota
  local over, spent = cost >= 0 and had + SLACK < cost, flags % SHADOW >= SPENT
  local left = (over and window == 0 and not spent) and had or min(had - cost, burst)
  b.tokens = left - quota
  refused = refused or over and flags < SHADOW

  size = size + 1
  if spent or over and window > 0 then
    b.burned = #answers + size
  end
  local c = request[size] or {}
  c.bucket, c.verdict, c.left, c.taken, c.spent = b, over and OVER or CHARGED, left, had - left, spent
  request[size] = c
end
finish()

local millis = {} -- by life, which most of a batch share
for k, b in ipairs(buckets) do
  if b.tokens ~= b.loaded or b.redated then
    local life = max(b.at - now, 0) + (b.window > 0 and 0 or (b.burst - b.tokens) / b.rate)
    millis[life] = millis[life] or string.format('%d', min(life / 1000, 1e15) + 2)
    call('SET', KEYS[k], pack('<dd', b.tokens, b.at), 'PX', millis[life])
  end
end
answers[#answers + 1] = pack('<d', now)
return table.concat(answers)
