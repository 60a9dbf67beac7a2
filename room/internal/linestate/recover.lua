
-- Rebuilding the line after a loss, from what the replicas and the visitors have seen.

local MIN_RECOVERY, MAX_RECOVERY, CATCH_UP = 1000, 5000, 5000
-- A line of which no replica has reported waits FIRST_REPORT for one, or DOUBT once a
-- ticket or a token has shown that something was lost.
local FIRST_REPORT, DOUBT = 3000, 15000
-- A line that has gone on without some replica still gives way to its report for this long.
local GIVE_WAY = 60000

local function leasesIncomplete()
  return now < s.hold_until and (s.lost or s.settling or s.reported < s.expected)
end

local function presume()
  if not leasesIncomplete() then
    return 0
  end
  local lost = s.ghosts
  if s.reported < s.expected then
    lost = max(lost, s.base_capacity - s.base_leases)
  end
  return max(lost - s.returned, 0)
end

-- beginRecovery starts a generation. The seats that an earlier one presumed stay so.
local function beginRecovery()
  s.generation = max(now, s.generation + 1, seen and seen.generation + 1 or 0)
  s.settling, s.expected, s.reported, s.returned, s.seen_at = true, 0, 0, 0, 0
  for _, lane in ipairs(allLanes()) do
    lane.front = 0
  end
  s.lost, s.ghosts = s.lost and now < s.hold_until or s.presumed > 0, s.presumed
  s.hold_until = now + rules.session + 2000
  s.base_rev, s.base_admitted, s.base_presumed, s.base_now = s.rev, s.admitted, s.presumed, s.now
  s.base_leases, s.base_capacity = redis.call('ZCARD', LEASES), rules.capacity
end

-- forgetLeases notes that none of the sessions which the State counts has a lease.
local function forgetLeases()
  s.lost, s.ghosts, s.base_presumed, s.base_leases = true, s.inside, UNBOUNDED, 0
end

local function isSuperseded(generation)
  return s.superseded_from <= generation and generation < s.superseded_until
end

-- Redis removes this many members in about 10 ms.
local MAX_REMOVED = 20000

-- dropNewPlaces removes the places that were given since the recovery. If that would hold Redis up, the record
-- of all places goes, as it does in a flush. Tickets are signed, so nobody loses a place by that.
local function dropNewPlaces()
  local budget = MAX_REMOVED
  for _, lane in ipairs(allLanes()) do
    local last = base(lane) + LANE_SPAN - 1
    budget = budget - count(PLACES, lane.mark - 1, last)
    if budget < 0 then
      return redis.call('UNLINK', PLACES)
    end
    redis.call('ZREMRANGEBYSCORE', PLACES, int(lane.mark), int(last))
  end
end

-- reopen resumes a recovery that ended without some who were in line. Those who have
-- joined since then are behind them, and will be given new places.
local function reopen()
  if not s.settling then
    dropNewPlaces()
    s.superseded_from = max(s.known_since, s.generation)
    s.settling, s.generation = true, max(now, s.generation + 1)
    s.superseded_until = s.generation
  end
end

local function isBehindReport()
  return seen and (seen.generation > s.generation or seen.generation == s.generation and seen.rev > s.rev)
end

local function isBehindTickets()
  for _, t in ipairs(batch.tickets or {}) do
    local lane = laneOf(t.last)
    if t.epoch == s.epoch and t.generation >= s.generation and (not lane or t.last > lane.joined) then
      return true
    end
  end
  return false
end

-- mayDoubt reports whether something that was given out at some time predates all that
-- the replicas here know, while another replica may still come that knows more.
local function mayDoubt(givenAt)
  return s.reset_at <= givenAt and givenAt < s.known_since and now < s.known_since + DOUBT
end

local function doubt()
  s.settling, s.doubted = true, true
end

-- hasFirstDraw reports whether this replica knows a shuffle that a lane has lost, and made again.
local function hasFirstDraw(lane, theirs)
  return theirs.from == lane.from and theirs.to > theirs.from and lane.seed ~= '' and theirs.shuffled_at < lane.shuffled_at
end

-- knowsMore reports whether this replica knows of places or of a shuffle that the line does not.
local function knowsMore()
  if seen.epoch ~= s.epoch then
    return seen.epoch > s.epoch
  end
  for i, theirs in ipairs(allLanes(seen)) do
    local lane = allLanes()[i] or newLane(i - 1)
    -- Without a report, the mark is the first position that was given since, and not the last before.
    local lastKnown = max(s.reported == 0 and lane.mark - 1 or lane.mark, base(lane))
    if theirs.joined > lastKnown or hasFirstDraw(lane, theirs) then
      return true
    end
  end
  return false
end

-- mayReopen reports whether it is not too late to undo what the line has done since its recovery.
local function mayReopen()
  return now < s.generation + GIVE_WAY or not findLane(function(lane) return lane.joined > lane.mark end)
end

local function merge(lane, theirs)
  for _, field in ipairs({'joined', 'called', 'overdue', 'lapsed', 'entered', 'uncounted'}) do
    lane[field] = max(lane[field], theirs[field])
  end
  if theirs.shuffled_at > lane.shuffled_at or hasFirstDraw(lane, theirs) then
    for _, field in ipairs({'gathering', 'from', 'to', 'seed', 'shuffled_at', 'wake_by'}) do
      lane[field] = theirs[field]
    end
  end
end

local function report()
  if knowsMore() and mayReopen() then
    reopen()
  end
  if seen.known_since < s.known_since then
    s.known_since, s.doubted = seen.known_since, false
  end
  s.reported = s.reported + redis.call('SADD', REPORTED, batch.replica)
  s.expected = max(s.expected, seen.replicas)
  s.lost = s.lost or seen.rev > s.base_rev
  s.rev, s.seen_at = max(s.rev, seen.rev), max(s.seen_at, seen.now)
  if seen.version > s.version then
    s.settings, s.version = seen.settings, seen.version
  end
  if seen.epoch > s.epoch then
    local presumeUntil = s.hold_until
    empty(seen.epoch)
    s.reset_at, s.hold_until = seen.reset_at, presumeUntil
    forgetLeases()
  end
  if seen.epoch < s.epoch then
    return
  end

  s.ghosts = max(s.ghosts, min(seen.inside, s.base_presumed + seen.admitted - s.base_admitted))
  if s.settling then
    s.admitted, s.completed = max(s.admitted, seen.admitted), max(s.completed, seen.completed)
    for i, theirs in ipairs(allLanes(seen)) do
      if not allLanes()[i] then
        addLane(theirs.lane)
      end
      merge(allLanes()[i], theirs)
    end
  end
end

-- witness takes in the places of tickets that visitors have shown. They are signed,
-- and so prove that those places were given out.
local function witness(t)
  if isSuperseded(t.generation) then
    return
  elseif t.epoch ~= s.epoch then
    if mayDoubt(t.generation) then
      doubt()
    end
    return
  end
  local lane = laneOf(t.last)
  if not lane then
    return
  end
  local unknown = t.last > lane.joined or not s.settling and t.last >= lane.mark
  if unknown and (mayDoubt(t.generation) or t.generation < s.known_since and lane.joined < lane.mark) then
    reopen()
    doubt()
  end
  if s.settling and t.generation < s.generation then
    lane.joined = max(lane.joined, t.last)
    lane.front = lane.front == 0 and t.first or min(lane.front, t.first)
  end
end

local function finishRecovery()
  local missing = s.reported < s.expected
  local anyReported = s.reported > 0
  if not s.settling or now < s.generation + (missing and MAX_RECOVERY or MIN_RECOVERY)
    or (s.doubted or not anyReported) and now < s.known_since + (s.doubted and DOUBT or FIRST_REPORT) then
    return
  end
  if missing and rules.rate > 0 then
    local unseen = math.ceil(rules.rate * (s.generation - s.seen_at) / 1000 + max(rules.rate, 1))
    s.base_capacity = min(s.base_capacity, s.base_leases + s.ghosts + unseen)
  end
  for _, lane in ipairs(allLanes()) do
    if missing then
      lane.joined, lane.uncounted = lane.joined + 1, lane.uncounted + 1
    end
    -- With only the tickets to go by, all before the first of them have had their turn.
    if s.doubted and not lane.gathering and lane.front > lane.to then
      lane.called, lane.overdue = max(lane.called, lane.front - 1), max(lane.overdue, lane.front - 1)
    end
    lane.unmeasured, lane.mark = lane.called, anyReported and lane.joined or lane.joined + 1
  end
  s.settling, s.doubted = false, false
  if s.base_leases > 0 then
    s.keep_until = max(s.keep_until, now + CATCH_UP) -- for resumeLease, since nobody could claim until now
  end
  s.rev = s.rev + 1
end

local function noteReturn(op)
  if now >= s.hold_until or op.stamp >= s.generation or redis.call('SADD', RETURNED, op.id) == 0 then
    return false
  end
  local neverCounted = op.emergency and (op.force or op.stamp >= s.seen_at)
  if neverCounted or score(LEASES, op.id) then
    return false
  end
  -- A snapshot may have the place that this session has used up, and no record of that.
  local position = score(PLACES, op.id)
  if position and (s.settling or position <= laneOf(position).mark) then
    redis.call('ZREM', PLACES, op.id)
  end
  s.returned = s.returned + 1
  return true
end
