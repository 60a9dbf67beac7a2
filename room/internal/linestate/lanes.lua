
-- Lanes. The State is itself the general lane, and lists the others. All lanes share the
-- same sets, in each of which a lane has the scores from its base up to the next lane's.

local MAX_LANES, MIN_SHARE, MAX_LEAD = 64, 1e-6, 32

local function base(lane)
  return floor(lane.joined / LANE_SPAN) * LANE_SPAN
end

local function newLane(number, name)
  local first = number * LANE_SPAN
  return {
    lane = name, clock = first, aged = first, joined = first, called = first, overdue = first, lapsed = first,
    gathering = false, from = first, to = first, seed = '', shuffled_at = 0, wake_by = 0,
    pass = 0, entered = 0, uncounted = 0, mark = first, unmeasured = first, front = 0,
  }
end

-- allLanes lists the lanes of a State, which is s unless another is given.
local function allLanes(state)
  state = state or s
  return {state, unpack(state.lanes or {})}
end

local function laneOf(position)
  return allLanes()[floor(position / LANE_SPAN) + 1]
end

-- findLane returns the first lane for which a function is true.
local function findLane(wanted)
  for _, lane in ipairs(allLanes()) do
    if wanted(lane) then
      return lane
    end
  end
end

local function laneNamed(name)
  return findLane(function(lane) return lane.lane == name end)
end

-- An empty list is left out, since cjson would write it as an object.
local function addLane(name)
  s.lanes = s.lanes or {}
  s.lanes[#s.lanes + 1] = newLane(#s.lanes + 1, name)
end

local function addLanes()
  for _, wanted in ipairs(rules.lanes or {}) do
    if not laneNamed(wanted.name) and #allLanes() <= MAX_LANES then
      addLane(wanted.name)
      s.rev = s.rev + 1
    end
  end
end

local function opening(lane)
  for _, its in ipairs(rules.lanes or {}) do
    if its.name == lane.lane and its.opens_at ~= 0 then
      return its.opens_at
    end
  end
  return rules.opens_at
end

local function share(lane)
  local result = lane.lane and 0 or 1
  for _, its in ipairs(rules.lanes or {}) do
    if its.name == lane.lane then
      result = its.share
    elseif not lane.lane then
      result = result - its.share
    end
  end
  return max(result, MIN_SHARE)
end

local function running(lane)
  return rules.calling and not s.settling and now >= opening(lane)
end

local function isCallable(lane)
  return lane.joined > lane.called and running(lane) and not lane.gathering
end

local function callable()
  local lanes = {}
  for _, lane in ipairs(allLanes()) do
    lanes[#lanes + 1] = isCallable(lane) and lane or nil
  end
  return lanes
end

local function shareOut(n)
  while n > 0 do
    local lanes = callable()
    local next = lanes[1]
    for _, lane in ipairs(lanes) do
      next = lane.pass + 1 / share(lane) < next.pass + 1 / share(next) and lane or next
    end
    local step = min(n, next.joined - next.called, #lanes > 1 and max(floor(n / 32), 1) or n)
    next.called, next.pass, n = next.called + step, next.pass + step / share(next), n - step

    local latest = max(next.pass - 1 / share(next), 0)
    for _, lane in ipairs(allLanes()) do
      lane.pass = isCallable(lane) and lane.pass - latest or max(lane.pass - latest, 0)
    end
  end
end

local function correctPass(lane, n)
  if #callable() > 1 and isCallable(lane) and share(lane) > MIN_SHARE then
    lane.pass = lane.pass - n / share(lane)
  end
end

-- empty starts an epoch with nobody in the line or the room.
local function empty(epoch)
  redis.call('UNLINK', PLACES, ANSWERED, AWAITING_SEAT, LAST_CLAIM, CHECKPOINTS, LEASES, RETURNED, BEGAN, ADDRESSES, CODE_LOG, LEFT, WAITS)
  for field, value in pairs(newLane(0)) do
    s[field] = value
  end
  s.epoch, s.lanes, s.code_log, s.completed, s.any_left = epoch, nil, 0, 0, nil
  s.show, s.credit, s.tokens = 1, UNBOUNDED, UNBOUNDED
  s.inside, s.presumed, s.standing = 0, 0, 0
  s.ghosts, s.returned, s.hold_until, s.doubted = 0, 0, 0, false
end
