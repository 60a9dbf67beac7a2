
-- Loading the state. Redis may hold none, a damaged one, one from the past, or that
-- of a line which a replica began because it knew no better.

-- newState returns an empty line, with every field that a State has.
local function newState()
  return {
    born = now, epoch = now, reset_at = 0, rev = 0, now = now, settings = '', version = 0, clock = 0, aged = 0,
    joined = 0, called = 0, overdue = 0, lapsed = 0,
    gathering = false, from = 0, to = 0, seed = '', shuffled_at = 0, wake_by = 0,
    show = 1, credit = UNBOUNDED, tokens = UNBOUNDED,
    admitted = 0, inside = 0, presumed = 0, standing = 0, awaited = 0, feed = 0, replicas = 0, keep_until = 0,
    server = '', generation = now, settling = false, mark = 0, unmeasured = 0, expected = 0, reported = 0, lost = false,
    base_rev = 0, base_admitted = 0, base_leases = 0, base_presumed = 0, base_capacity = 0,
    ghosts = 0, returned = 0, hold_until = 0,
  }
end

-- upgrade gives a State of version 1 the fields that it lacks.
local function upgrade(state)
  if (state.known_since or 0) == 0 then
    state.known_since, state.doubted, state.front, state.repeated_at = state.born, false, 0, 0
    state.down_until, state.base_now, state.seen_at, state.superseded_from, state.superseded_until = 0, 0, 0, 0, 0
  end
  state.pace, state.stays = state.pace or '', state.stays or ''
  for _, field in ipairs({'pass', 'entered', 'code_log', 'addresses_swept_at', 'counted_since', 'completed'}) do
    state[field] = state[field] or 0
  end
  for _, lane in ipairs(allLanes(state)) do
    lane.uncounted = lane.uncounted or 0
  end
  state.resting = state.resting or false
  return state
end

-- read returns the stored State, or nil if there is none that can be used.
local function read()
  local decoded, stored = pcall(cjson.decode, redis.pcall('GET', STATE))
  if not decoded or type(stored) ~= 'table' then
    return nil
  end
  for field, value in pairs(newState()) do
    if type(stored[field]) ~= type(value) then
      return nil
    end
  end
  return upgrade(stored)
end

-- Replication is asynchronous, so any other process may lack writes that were
-- acknowledged. Where INFO is forbidden, only a report or a ticket shows a loss.
local function server()
  local info = redis.pcall('INFO', 'server')
  return type(info) == 'string' and string.match(info, 'run_id:(%x+)') or ''
end

local function dropPlacesAndFeed()
  redis.call('UNLINK', PLACES, ANSWERED, AWAITING_SEAT, LAST_CLAIM, CHECKPOINTS, FEED, FEED_EXPIRY, REPORTED, ADDRESSES, CODE_LOG, LEFT)
end

-- create begins a line. A replica that has just started cannot tell a new room from
-- one that Redis has lost, so its line waits for the reports of any others.
local function create()
  dropPlacesAndFeed()
  redis.call('UNLINK', LEASES, BEGAN, RETURNED, WAITS)
  s = upgrade(newState())
  s.settling, s.hold_until = batch.starting or false, now + rules.session + 2000
end

-- rebuild puts what this replica has seen in the place of all that Redis has. The
-- sessions that a line has counted since it was begun in error keep their seats.
local function rebuild()
  local replaced = s
  local keepsSessions = replaced and replaced.born == replaced.known_since
  dropPlacesAndFeed()
  if not keepsSessions then
    redis.call('UNLINK', LEASES, BEGAN, RETURNED)
  end
  s = cjson.decode(cjson.encode(seen))
  s.generation, s.code_log = max(s.generation, replaced and replaced.generation or 0), 0
  beginRecovery()
  forgetLeases()
  s.returned = keepsSessions and replaced.returned or 0
  if replaced then
    s.superseded_from, s.superseded_until = replaced.known_since, s.generation
  end
end

-- givesWay reports whether the stored line must yield to the other one that this
-- replica knows. The one that has been known for longer without a break wins, unless
-- the stored one has been reset since, or has been in use for too long.
local function givesWay()
  if s.now < seen.born then
    return true -- it comes from a snapshot that is older than the other line
  end
  local inUse = findLane(function(lane) return lane.joined >= max(lane.mark, base(lane) + 1) end)
  return seen.known_since < s.known_since and s.reset_at < s.known_since and (now < s.known_since + GIVE_WAY or not inUse)
end

local function load()
  local id = server()
  s, seen = read(), seen and upgrade(seen)
  local restarted = s and id ~= s.server
  if restarted then
    s.known_since, s.doubted = now, false -- until a report says otherwise
  end

  if seen and (not s or seen.born ~= s.born and givesWay()) then
    rebuild()
  elseif not s then
    create()
  else
    if seen and (seen.born ~= s.born or isSuperseded(seen.generation)) then
      seen = nil
    end
    local leasesLost = redis.call('ZCARD', LEASES) < s.inside - s.presumed
    local codesLost = s.code_log > 0 and redis.call('STRLEN', CODE_LOG) ~= s.code_log
    if codesLost then
      s.code_log = 0
      redis.call('UNLINK', CODE_LOG)
    end
    if restarted or leasesLost or codesLost or isBehindReport() or isBehindTickets() then
      redis.call('UNLINK', REPORTED, RETURNED)
      beginRecovery()
    end
    if leasesLost then
      forgetLeases()
    end
  end
  s.server = id

  if seen and seen.generation ~= s.generation then
    report()
  end
  for _, tickets in ipairs(batch.tickets or {}) do
    witness(tickets)
  end
end
