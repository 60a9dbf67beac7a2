
-- What each address holds. A field of a hash costs Redis more than what it would hold here, so the
-- addresses share 32,768 fields. Each has a list of entries of one length, and so needs no separator:
-- the last 8 characters of an address's digest, and then the 16 of a visitor's name.

local MAX_PLACES_PER_ADDRESS, ENTRIES_PER_SWEEP = 1000, 250
local ENTRY = '(' .. string.rep('.', 8) .. ')(' .. string.rep('.', 16) .. ')'

-- readList returns the field of an operation's address, its list, and how the address is written there.
local function readList(op)
  local field = string.sub(op.address, 1, 2) .. string.byte(op.address, 3) % 8
  return field, redis.call('HGET', ADDRESSES, field) or '', string.sub(op.address, 4)
end

local function countIn(list, address)
  local n = 0
  for its in string.gmatch(list, ENTRY) do
    n = n + (its == address and 1 or 0)
  end
  return n
end

local function holds(id)
  if score(LEASES, id) then
    return true
  end
  local position = score(PLACES, id)
  if not position or position > LANE_SPAN then
    return false
  end
  local name = member(id, position)
  if score(ANSWERED, name) then
    return score(AWAITING_SEAT, name) ~= nil
  elseif score(PLACES, name) then
    return false
  elseif s.from < position and position <= s.to and s.from < s.lapsed and s.lapsed < s.to then
    return true, position
  end
  return position > s.lapsed
end

-- prune stores a list without the entries for which a function is true, and returns what is left.
local function prune(field, list, isGone)
  local kept = string.gsub(list, ENTRY, function(address, id) return isGone(address, id) and '' end)
  if kept == '' then
    redis.call('HDEL', ADDRESSES, field)
  elseif kept ~= list then
    redis.call('HSET', ADDRESSES, field, kept)
  end
  return kept
end

-- A list is gone through once in a batch, however many from its address want to join.
local foundCrowded = {}

local function isCrowded(op)
  local limit = rules.places_per_address
  if not limit or not op.address then
    return false
  end
  local question = op.address .. op.text
  if foundCrowded[question] then
    return true, foundCrowded[question]
  end
  local field, list, address = readList(op)
  if countIn(list, address) < limit then
    return false
  end
  local doubtful, lapsed = {}, ' ' .. op.text
  list = prune(field, list, function(its, id)
    if its ~= address then
      return false
    end
    local held, position = holds(id)
    if position then
      doubtful[#doubtful + 1] = int(position) .. ' '
      return string.find(lapsed, ' ' .. int(position) .. ' ', 1, true)
    end
    return not held
  end)
  local crowded = countIn(list, address) >= limit
  foundCrowded[question] = crowded and table.concat(doubtful)
  return crowded, foundCrowded[question]
end

local function countAddress(op)
  if not op.address then
    return
  end
  local field, list, address = readList(op)
  if not string.find(list, address .. op.id, 1, true) and countIn(list, address) < 2 * MAX_PLACES_PER_ADDRESS then
    redis.call('HSET', ADDRESSES, field, list .. address .. op.id)
    s.address_cursor = s.address_cursor or '0'
  end
end

local function uncountAddress(op)
  if op.address then
    local field, list = readList(op)
    prune(field, list, function(_, id) return id == op.id end)
  end
end

-- There is a cursor only while there are addresses, so that a room without any pays nothing.
-- A new pass begins only once some place has lapsed, or some session has ended, since the last began.
local function sweepAddresses()
  local ended = s.lapsed + s.admitted - s.inside
  if not s.address_cursor or now < s.addresses_swept_at + 1000 or s.address_cursor == '0' and ended == (s.ended_at_sweep or 0) then
    return
  end
  s.addresses_swept_at, s.ended_at_sweep = now, s.address_cursor == '0' and ended or s.ended_at_sweep
  local left = ENTRIES_PER_SWEEP
  repeat
    local cursor, page = unpack(redis.call('HSCAN', ADDRESSES, s.address_cursor, 'COUNT', 5))
    for i = 1, #page, 2 do
      prune(page[i], page[i + 1], function(_, id)
        left = left - 1
        return not holds(id)
      end)
    end
    s.address_cursor, left = cursor, left - 1
  until cursor == '0' or left <= 0
  s.address_cursor = redis.call('EXISTS', ADDRESSES) == 1 and s.address_cursor or nil
end
