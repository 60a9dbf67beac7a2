
-- What the passing of time does to a line.

local OUTAGE, CATCH_UP = 3000, 5000
local AGE_EVERY, PATIENCE = 200, 10000
local POLL_SPEED, LONGEST_SLEEP, REMEMBER = 400, 60000, 150000
local LEAST_SHOW, SHOW_WEIGHT = 0.01, 20

local burst = max(rules.rate, 1)
local patience = min(PATIENCE, floor(rules.window / 2))

local function stretch(n, slack)
  return min(n / s.show, 5 * n + slack)
end

local function running()
  return rules.calling and not s.settling and now >= rules.opens_at
end

local function recount()
  s.presumed = presume()
  s.inside = redis.call('ZCARD', LEASES) + s.presumed
  s.standing = redis.call('ZCARD', STANDING)
end

local function unanswered(rank)
  return max(rank - s.overdue - count(ANSWERED, s.overdue, rank), 0)
end

local function call()
  local n = s.joined - s.called
  if n == 0 or not running() or s.gathering then
    return
  end
  if rules.capacity > 0 then
    local free = max(rules.capacity - s.inside - s.standing, 0)
    n = min(n, floor(stretch(free, 1000) + 0.5) - unanswered(s.called))
  end
  if rules.rate > 0 then
    n = s.standing > burst and 0 or min(n, floor(s.credit))
  end
  if n > 0 then
    s.called = s.called + n
    s.credit = rules.rate > 0 and s.credit - n or s.credit
  end
end

local function schedule()
  local early = now < rules.opens_at
  if early and not s.gathering and s.lapsed >= s.to then
    s.gathering, s.from, s.to, s.seed = true, s.joined, s.joined, ''
  elseif not early and s.gathering then
    s.gathering, s.to, s.seed = false, s.joined, batch.seed
    s.wake_by = now + min(floor((s.to - s.called) * 1000 / POLL_SPEED), LONGEST_SLEEP)
  else
    return
  end
  s.shuffled_at, s.rev = now, s.rev + 1
end

local function markAt(ago)
  local mark = redis.call('ZREVRANGEBYSCORE', MARKS, int(s.clock - ago), '-inf', 'LIMIT', 0, 1)[1]
  local called, low = string.match(mark or '0:0:0', ':(%d+):(%d+)')
  return tonumber(called), tonumber(low)
end

local function giveUp(elapsed)
  local overdue = min(markAt(patience), s.overdue + floor(elapsed * POLL_SPEED / 1000))
  overdue = max(overdue, (markAt(patience + LONGEST_SLEEP)))
  local n = overdue - s.overdue
  if n <= 0 or now < s.wake_by + patience then
    return
  end
  if s.overdue >= s.unmeasured then
    local show = min(count(ANSWERED, s.overdue, overdue) / n, 1)
    s.show = max(s.show + (show - s.show) * n / (n + SHOW_WEIGHT), LEAST_SHOW)
  end
  s.overdue = overdue
end

local function age()
  local elapsed = s.clock - s.aged
  if elapsed < AGE_EVERY then
    return
  end
  s.aged = s.clock
  for _, member in ipairs(upTo(STOOD, s.clock - patience - AGE_EVERY)) do
    redis.call('ZREM', STOOD, member)
    redis.call('ZREM', STANDING, member)
    redis.call('ZREM', ANSWERED, member)
  end
  giveUp(elapsed)

  local first = tonumber(redis.call('ZRANGE', STANDING, 0, 0, 'WITHSCORES')[2])
  local low = first and min(s.overdue, first - 1) or s.overdue
  redis.call('ZADD', MARKS, int(s.clock), int(s.clock) .. ':' .. int(s.called) .. ':' .. int(low))
  s.lapsed = max(s.lapsed, min(low, select(2, markAt(rules.window - patience))))

  local forgotten = min(s.lapsed, select(2, markAt(REMEMBER)))
  if forgotten < s.to then
    forgotten = min(forgotten, s.from)
  end
  trim(PLACES, forgotten)
  trim(ANSWERED, s.lapsed)
  trim(MARKS, s.clock - max(rules.window, REMEMBER) - OUTAGE - CATCH_UP)
end

local function tick()
  local elapsed = max(now - s.now, 0)
  s.now = now
  if elapsed > OUTAGE then
    elapsed, s.keep_until = 0, now + CATCH_UP
  end
  settle()
  if not running() then
    elapsed = 0
  end
  s.clock = s.clock + elapsed
  if rules.rate > 0 then
    s.tokens = min(s.tokens + rules.rate * elapsed / 1000, burst)
    s.credit = min(s.credit + stretch(rules.rate, 100) * elapsed / 1000, stretch(burst, 100))
  end

  if now >= s.keep_until and not holding() then
    trim(LEASES, now)
  end
  for _, member in ipairs(upTo(FORGET, now)) do
    redis.call('ZREM', FORGET, member)
    redis.call('ZREM', FEED, member)
  end
  if not s.settling then
    schedule()
  end
  age()
  recount()
  call()
end
