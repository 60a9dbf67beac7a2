-- The keys, the input and the helpers that the other files share. linestate.go
-- explains the state, and the Go file of the same name explains each step.
--
-- The fields of s are the JSON names of State, which are a stored format. Some
-- differ from the Go names, so look a field up by its tag.

local STATE = KEYS[1]         -- State, as JSON
local PLACES = KEYS[2]        -- visitor, by position; also "visitor:position" of a place that was given up
local ANSWERED = KEYS[3]      -- "visitor:position" of the called who came, by rank
local AWAITING_SEAT = KEYS[4] -- those of them who have no seat yet, by rank
local LAST_CLAIM = KEYS[5]    -- the same, by the Clock of their last claim
local CHECKPOINTS = KEYS[6]   -- "clock:called:floor", by Clock
local LEASES = KEYS[7]        -- visitor, by expiry
local FEED = KEYS[8]          -- "stamp:expiry:visitor" of each Revocation, by its number
local FEED_EXPIRY = KEYS[9]   -- the same, by expiry
local REPLICAS = KEYS[10]     -- replica, by when it was last heard
local REPORTED = KEYS[11]     -- the replicas that have reported since a loss
local RETURNED = KEYS[12]     -- the sessions that have been heard of since a loss
local BEGAN = KEYS[13]        -- when the session of each lease began, by visitor
local ADDRESSES = KEYS[14]    -- the visitors who joined from each address; see addresses.lua
local CODE_LOG = KEYS[15]     -- what has become of the presale codes
local LEFT = KEYS[16]         -- "visitor:position" of the places that were given up unanswered, by rank
local WAITS = KEYS[17]        -- Counts.Waits, and its WaitsSince under "since"
-- The last key is the room's archive, which only a sweep touches from here.

local PAGE_SIZE = 1000 -- the most that one batch removes from, or reads of, a set
local UNBOUNDED, LANE_SPAN = 1e12, 1e12

local batch = cjson.decode(ARGV[1])
local rules, seen = batch.rules, batch.seen
local s -- the State
local sweeping = false -- set if more has expired than one batch removes

local now = batch.now
if not now then
  local time = redis.call('TIME')
  now = time[1] * 1000 + math.floor(time[2] / 1000)
end

local floor, min, max = math.floor, math.min, math.max

-- Lua would write a large number with an exponent.
local function int(n)
  return string.format('%.0f', n)
end

local function member(id, position)
  return id .. ':' .. int(position)
end

local function score(key, member)
  return tonumber(redis.call('ZSCORE', key, member))
end

-- count returns the number of members with a score above low, and up to high.
local function count(key, low, high)
  if high <= low then
    return 0
  end
  return redis.call('ZCOUNT', key, '(' .. int(low), int(high))
end

-- upTo returns the first members with a score up to high, and from low if that is given.
local function upTo(key, high, low)
  local page = redis.call('ZRANGEBYSCORE', key, int(low or 0), int(high), 'LIMIT', 0, PAGE_SIZE)
  sweeping = sweeping or #page == PAGE_SIZE
  return page
end

-- trim removes the lowest members with a score from low, and up to high.
local function trim(key, high, low)
  local n = min(count(key, low - 1, high), 5 * PAGE_SIZE)
  if n > 0 then
    local below = count(key, -1, low - 1)
    redis.call('ZREMRANGEBYRANK', key, below, below + n - 1)
  end
  sweeping = sweeping or n == 5 * PAGE_SIZE
end

local function trimLeases(high)
  local expired = upTo(LEASES, high)
  if #expired > 0 then
    redis.call('ZREM', LEASES, unpack(expired))
    redis.call('HDEL', BEGAN, unpack(expired))
  end
end

local function trimFeed()
  local expired = upTo(FEED_EXPIRY, now)
  if #expired > 0 then
    redis.call('ZREM', FEED_EXPIRY, unpack(expired))
    redis.call('ZREM', FEED, unpack(expired))
  end
end
