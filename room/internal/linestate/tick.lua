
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

local function recount()
  s.presumed = presume()
  s.inside = redis.call('ZCARD', LEASES) + s.presumed
  s.standing = redis.call('ZCARD', AWAITING_SEAT)
end

local function unanswered(lane, rank)
  return max(rank - lane.overdue - count(ANSWERED, lane.overdue, rank), 0)
end

local function reserved(except)
  local n = 0
  for _, lane in ipairs(allLanes()) do
    n = n + (lane ~= except and now >= opening(lane) and unanswered(lane, lane.called) or 0)
  end
  return n
end

local function call()
  local n = 0
  for _, lane in ipairs(callable()) do
    n = n + lane.joined - lane.called
  end
  if n > 0 and rules.capacity > 0 then
    local free = max(rules.capacity - s.inside - s.standing, 0)
    n = min(n, floor(overbook(free, 1000) + 0.5) - reserved())
  end
  if rules.rate > 0 then
    n = s.standing > burst and 0 or min(n, floor(s.credit))
  end
  if n > 0 then
    shareOut(n)
    s.credit = rules.rate > 0 and s.credit - n or s.credit
  end
end

local function schedule(lane)
  local early = now < opening(lane)
  if early and not lane.gathering and lane.lapsed >= lane.to then
    lane.gathering, lane.from, lane.to, lane.seed = true, lane.joined, lane.joined, ''
  elseif not early and lane.gathering then
    lane.gathering, lane.to, lane.seed = false, lane.joined, batch.seed .. (lane.lane or '')
    lane.wake_by = now + min(floor((lane.to - lane.called) * 1000 / POLL_SPEED), LONGEST_SLEEP)
  else
    return
  end
  lane.shuffled_at, s.rev = now, s.rev + 1
end

local function checkpointAt(lane, ago)
  local checkpoint = redis.call('ZREVRANGEBYSCORE', CHECKPOINTS, int(lane.clock - ago), int(base(lane)), 'LIMIT', 0, 1)[1]
  local called, low = string.match(checkpoint or '0:0:0', ':(%d+):(%d+)')
  return tonumber(called), tonumber(low)
end

local function releaseReservations(lane, elapsed)
  local overdue = min(checkpointAt(lane, reservation), lane.overdue + floor(elapsed * POLL_SPEED / 1000))
  overdue = max(overdue, (checkpointAt(lane, reservation + LONGEST_SLEEP)))
  local n = overdue - lane.overdue
  if n <= 0 or now < lane.wake_by + reservation then
    return
  end
  if lane.overdue >= lane.unmeasured then
    local showRate = min(count(ANSWERED, lane.overdue, overdue) / n, 1)
    s.show = max(s.show + (showRate - s.show) * n / (n + SHOW_WEIGHT), MIN_SHOW_RATE)
    correctPass(lane, n * (1 - showRate))
  end
  lane.overdue = overdue
end

local function dropClaims(lane, clock)
  for _, silent in ipairs(upTo(LAST_CLAIM, clock, base(lane))) do
    redis.call('ZREM', LAST_CLAIM, silent)
    redis.call('ZREM', AWAITING_SEAT, silent)
    redis.call('ZREM', ANSWERED, silent)
  end
end

local function age(lane)
  local elapsed, first = lane.clock - lane.aged, base(lane)
  if elapsed < AGE_EVERY then
    return
  end
  lane.aged = lane.clock
  dropClaims(lane, lane.clock - reservation - AGE_EVERY)
  releaseReservations(lane, elapsed)

  local awaiting = redis.call('ZRANGEBYSCORE', AWAITING_SEAT, int(first), int(lane.overdue), 'WITHSCORES', 'LIMIT', 0, 1)[2]
  local low = awaiting and awaiting - 1 or lane.overdue
  redis.call('ZADD', CHECKPOINTS, int(lane.clock), int(lane.clock) .. ':' .. int(lane.called) .. ':' .. int(low))
  lane.lapsed = max(lane.lapsed, min(low, select(2, checkpointAt(lane, rules.window - reservation))))

  local forgotten = min(lane.lapsed, select(2, checkpointAt(lane, KEEP_PLACE)))
  if forgotten < lane.to then
    forgotten = min(forgotten, lane.from)
  end
  trim(PLACES, forgotten, first)
  trim(ANSWERED, lane.lapsed, first)
  if s.any_left then
    trim(LEFT, lane.lapsed, first)
  end
  trim(CHECKPOINTS, lane.clock - max(rules.window, KEEP_PLACE) - OUTAGE - CATCH_UP, first)
end

local function tick(allHeard)
  local elapsed = max(now - s.now, 0)
  s.now = now
  if elapsed > OUTAGE and not s.resting then
    elapsed, s.keep_until = 0, max(s.keep_until, now + CATCH_UP)
  end
  beginCounting()
  finishRecovery()
  if not s.settling then
    addLanes()
  end
  for _, lane in ipairs(allLanes()) do
    lane.clock = lane.clock + (running(lane) and (elapsed <= OUTAGE or isSettled(lane)) and elapsed or 0)
  end
  if rules.rate > 0 and findLane(running) then
    s.tokens = min(s.tokens + rules.rate * elapsed / 1000, burst)
    s.credit = min(s.credit + overbook(rules.rate, 100) * elapsed / 1000, overbook(burst, 100))
  end

  if now >= s.keep_until and not leasesIncomplete() then
    trimLeases(min(now, allHeard + LEASE_MARGIN))
  end
  trimFeed()
  for _, lane in ipairs(allLanes()) do
    if not s.settling then
      schedule(lane)
    end
    lane.pass = min(lane.pass, MAX_LEAD / share(lane))
    if s.lanes and s.standing > 0 and now < opening(lane) then
      dropClaims(lane, lane.clock)
    end
    age(lane)
  end
  sweepAddresses()
  recount()
  call()
end
