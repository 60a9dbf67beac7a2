
-- What each address holds. A visitor's name has 16 characters, so a list needs no separator.

local MAX_PLACES_PER_ADDRESS, ADDRESSES_PER_SWEEP, NAME_LENGTH = 1000, 250, 16

local function names(list)
  return string.gmatch(list, string.rep('.', NAME_LENGTH))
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

local function setList(address, list)
  if list == '' then
    redis.call('HDEL', ADDRESSES, address)
  else
    redis.call('HSET', ADDRESSES, address, list)
    s.address_cursor = s.address_cursor or '0'
  end
end

-- A list is gone through once in a batch, however many from its address want to join.
local foundCrowded = {}

local function isCrowded(op)
  local question = (op.address or '') .. op.text
  if foundCrowded[question] then
    return true, foundCrowded[question]
  end
  local limit = (rules.places_per_address or 0) * NAME_LENGTH
  local list = limit > 0 and op.address and redis.call('HGET', ADDRESSES, op.address)
  if not list or #list < limit then
    return false
  end
  local kept, doubtful, lapsed = {}, {}, ' ' .. op.text
  for id in names(list) do
    local held, position = holds(id)
    if position then
      held = not string.find(lapsed, ' ' .. int(position) .. ' ', 1, true)
      doubtful[#doubtful + 1] = int(position) .. ' '
    end
    kept[#kept + 1] = held and id or nil
  end
  kept = table.concat(kept)
  if kept ~= list then
    setList(op.address, kept)
  end
  foundCrowded[question] = #kept >= limit and table.concat(doubtful)
  return #kept >= limit, foundCrowded[question]
end

local function countAddress(op)
  local list = op.address and (redis.call('HGET', ADDRESSES, op.address) or '')
  if list and #list < 2 * MAX_PLACES_PER_ADDRESS * NAME_LENGTH and not string.find(list, op.id, 1, true) then
    setList(op.address, list .. op.id)
  end
end

local function uncountAddress(op)
  local list = op.address and redis.call('HGET', ADDRESSES, op.address)
  if list then
    setList(op.address, (string.gsub(list, op.id, '')))
  end
end

local function holdsAny(list)
  for id in names(list) do
    if holds(id) then
      return true
    end
  end
  return false
end

-- There is a cursor only while there are addresses, so that a room without any pays nothing.
local function sweepAddresses()
  if not s.address_cursor or now < s.addresses_swept_at + 1000 then
    return
  end
  local cursor, page = unpack(redis.call('HSCAN', ADDRESSES, s.address_cursor, 'COUNT', ADDRESSES_PER_SWEEP))
  for i = 1, #page, 2 do
    if not holdsAny(page[i + 1]) then
      redis.call('HDEL', ADDRESSES, page[i])
    end
  end
  s.addresses_swept_at, s.address_cursor = now, redis.call('EXISTS', ADDRESSES) == 1 and cursor or nil
end
