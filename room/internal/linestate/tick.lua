
-- What the passing of time does to a line.

local OUTAGE, LEASE_MARGIN = 3000, 1000
local AGE_EVERY, MAX_RESERVATION = 200, 10000
local POLL_SPEED, LONGEST_SLEEP, KEEP_PLACE = 400, 60000, 150000
local MIN_SHOW_RATE, SHOW_WEIGHT = 0.01, 20

local burst = max(rules.rate, 1)
local reservation = min(MAX_RESERVATION, floor(rules.window / 2))

local function overbook(n, slack)
  return min(n / s.show, 5 * n + slack)
end

local function running()
  return rules.calling and not s.settling and now >= rules.opens_at
end

local function recount()
  s.presumed = presume()
  s.inside = redis.call('ZCARD', LEASES) + s.presumed
  s.standing = redis.call('ZCARD', AWAITING_SEAT)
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
    n = min(n, floor(overbook(free, 1000) + 0.5) - unanswered(s.called))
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

local function checkpointAt(ago)
  local checkpoint = redis.call('ZREVRANGEBYSCORE', CHECKPOINTS, int(s.clock - ago), '-inf', 'LIMIT', 0, 1)[1]
  local called, low = string.match(checkpoint or '0:0:0', ':(%d+):(%d+)')
  return tonumber(called), tonumber(low)
end

local function releaseReservations(elapsed)
  local overdue = min(checkpointAt(reservation), s.overdue + floor(elapsed * POLL_SPEED / 1000))
  overdue = max(overdue, (checkpointAt(reservation + LONGEST_SLEEP)))
  local n = overdue - s.overdue
  if n <= 0 or now < s.wake_by + reservation then
    return
  end
  if s.overdue >= s.unmeasured then
    local showRate = min(count(ANSWERED, s.overdue, overdue) / n, 1)
    s.show = max(s.show + (showRate - s.show) * n / (n + SHOW_WEIGHT), MIN_SHOW_RATE)
  end
  s.overdue = overdue
end

local function age()
  local elapsed = s.clock - s.aged
  if elapsed < AGE_EVERY then
    return
  end
  s.aged = s.clock
  for _, member in ipairs(upTo(LAST_CLAIM, s.clock - reservation - AGE_EVERY)) do
    redis.call('ZREM', LAST_CLAIM, member)
    redis.call('ZREM', AWAITING_SEAT, member)
    redis.call('ZREM', ANSWERED, member)
  end
  releaseReservations(elapsed)

  local first = tonumber(redis.call('ZRANGE', AWAITING_SEAT, 0, 0, 'WITHSCORES')[2])
  local low = first and min(s.overdue, first - 1) or s.overdue
  redis.call('ZADD', CHECKPOINTS, int(s.clock), int(s.clock) .. ':' .. int(s.called) .. ':' .. int(low))
  s.lapsed = max(s.lapsed, min(low, select(2, checkpointAt(rules.window - reservation))))

  local forgotten = min(s.lapsed, select(2, checkpointAt(KEEP_PLACE)))
  if forgotten < s.to then
    forgotten = min(forgotten, s.from)
  end
  trim(PLACES, forgotten)
  trim(ANSWERED, s.lapsed)
  trim(CHECKPOINTS, s.clock - max(rules.window, KEEP_PLACE) - OUTAGE - CATCH_UP)
end

local function tick(allHeard)
  local elapsed = max(now - s.now, 0)
  s.now = now
  if elapsed > OUTAGE then
    elapsed, s.keep_until = 0, max(s.keep_until, now + CATCH_UP)
  end
  finishRecovery()
  if not running() then
    elapsed = 0
  end
  s.clock = s.clock + elapsed
  if rules.rate > 0 then
    s.tokens = min(s.tokens + rules.rate * elapsed / 1000, burst)
    s.credit = min(s.credit + overbook(rules.rate, 100) * elapsed / 1000, overbook(burst, 100))
  end

  if now >= s.keep_until and not leasesIncomplete() then
    trim(LEASES, min(now, allHeard + LEASE_MARGIN))
  end
  trimFeed()
  if not s.settling then
    schedule()
  end
  age()
  recount()
  call()
end
