
-- The operations. Each returns an Outcome.

local ops = {}

local MAX_STAYS = 1000

-- An Op's JSON leaves out the fields that are zero.
local OP_DEFAULTS = {__index = {epoch = 0, position = 0, rank = 0, stamp = 0, at = 0, expiry = 0, text = '', heard = 0, replaces = 0, wait = 0}}

local function outcome(code, position)
  return {code = code, position = position}
end

local function seated(id, position, expiry)
  return {code = 'seated', position = position, expiry = expiry, began = tonumber(redis.call('HGET', BEGAN, id))}
end

local function lease(id)
  local expiry = score(LEASES, id)
  return expiry and expiry - LEASE_MARGIN > now and expiry
end

local function newExpiry()
  return math.ceil((now + rules.session) / 1000) * 1000 + LEASE_MARGIN
end

local function resumeLease(id)
  if now < s.keep_until and not lease(id) then
    redis.call('ZADD', LEASES, 'XX', int(newExpiry()), id)
  end
  return lease(id)
end

local function spend(op)
  if op.rank ~= 0 then
    redis.call('ZADD', ANSWERED, int(op.rank), member(op.id, op.position))
  end
end

local function publishRevocation(id, stamp, expiry)
  local revocation = int(stamp) .. ':' .. int(expiry) .. ':' .. id
  if redis.call('ZADD', FEED_EXPIRY, int(expiry), revocation) == 1 then
    s.feed = s.feed + 1
    redis.call('ZADD', FEED, int(s.feed), revocation)
  end
  return outcome('done')
end

-- unheardRevocations returns the next page of the feed, or nil, and the cursor after it.
local function unheardRevocations()
  if batch.cursor >= s.feed then
    return nil, s.feed
  end
  local page = redis.call('ZRANGEBYSCORE', FEED, '(' .. int(batch.cursor), '+inf', 'WITHSCORES', 'LIMIT', 0, PAGE_SIZE)
  local revocations = {}
  for i = 1, #page, 2 do
    local stamp, expiry, id = string.match(page[i], '^(%d+):(%d+):(.*)$')
    revocations[#revocations + 1] = id and {id = id, stamp = tonumber(stamp), expiry = tonumber(expiry)}
  end
  return revocations[1] and revocations, #page == 2 * PAGE_SIZE and tonumber(page[#page]) or s.feed
end

local revokedAt, revokedWhole -- the same page, by visitor, and whether it was the last

local function hasEnded(op)
  if not revokedAt then
    local revocations, cursor = unheardRevocations()
    revokedAt, revokedWhole = {}, cursor == s.feed
    for _, r in ipairs(revocations or {}) do
      revokedAt[r.id] = max(revokedAt[r.id] or 0, r.stamp)
    end
  end
  return op.stamp <= (revokedAt[op.id] or -1), revokedWhole
end

function ops.renew(op)
  if op.stamp < s.reset_at then
    return outcome('done')
  end
  spend(op)
  logCode('!', op.position)
  local expiry = score(LEASES, op.id)
  if not expiry and op.expiry <= now then
    return outcome('done')
  elseif not expiry then
    local ended, certain = hasEnded(op)
    if ended or op.ended then
      return publishRevocation(op.id, op.stamp, op.expiry)
    elseif not certain then
      return outcome('again')
    end
  end
  local returned = noteReturn(op)
  redis.call('ZADD', LEASES, int(max(op.expiry, expiry or 0)), op.id)
  if redis.call('HEXISTS', BEGAN, op.id) == 0 then
    redis.call('HSET', BEGAN, op.id, int(op.stamp))
  end
  if not expiry then
    countAddress(op)
    s.admitted = s.admitted + (returned and 0 or 1)
    if op.emergency and op.force and not returned then
      countEmergencyEntry(op)
    end
    if mayDoubt(op.stamp) then
      doubt()
    end
    recount()
  end
  return outcome('done')
end

ops['end'] = function(op)
  if op.stamp ~= 0 and op.stamp < s.reset_at then
    return outcome('done')
  end
  spend(op)
  logCode('!', op.position)
  local returned = op.stamp ~= 0 and noteReturn(op)
  local leased = redis.call('ZREM', LEASES, op.id) == 1
  s.completed = s.completed + (op.finished and (returned or leased) and 1 or 0)
  redis.call('HDEL', BEGAN, op.id)
  if leased and op.stamp ~= 0 and #s.stays < MAX_STAYS then
    s.stays = s.stays .. int(max(now - op.stamp, 0)) .. ' '
  end
  local position = leased and score(PLACES, op.id) or 0
  if position > laneOf(position).lapsed then
    redis.call('ZADD', ANSWERED, 'NX', int(position), member(op.id, position))
  end
  if op.force then
    redis.call('ZREM', PLACES, op.id)
  end
  recount()
  local ended = op.at == 0 and now or max(op.at, s.repeated_at)
  return publishRevocation(op.id, max(op.stamp, ended), max(op.expiry, newExpiry()))
end

function ops.retell(op)
  -- A snapshot has the places and the leases of the sessions that ended after it was taken.
  if s.settling and op.stamp > s.base_now then
    redis.call('ZREM', PLACES, op.id)
    if redis.call('SISMEMBER', RETURNED, op.id) == 0 and redis.call('ZREM', LEASES, op.id) == 1 then
      redis.call('HDEL', BEGAN, op.id)
      s.base_leases = max(s.base_leases - 1, 0)
      recount()
    end
  end
  return publishRevocation(op.id, op.stamp, op.expiry)
end

function ops.unspend(op)
  if score(LEASES, op.id) then
    redis.call('ZREM', ANSWERED, member(op.id, op.position ~= 0 and op.position or score(PLACES, op.id) or 0))
  end
  return outcome('done')
end

function ops.look(op)
  local expiry, position = lease(op.id), score(PLACES, op.id)
  if expiry then
    return seated(op.id, position, expiry)
  elseif not position then
    return outcome('done')
  elseif score(AWAITING_SEAT, member(op.id, position)) then
    return outcome('standing', position)
  end
  local used = score(ANSWERED, member(op.id, position)) or score(PLACES, member(op.id, position))
  return outcome(used and 'lapsed' or 'known', position)
end

ops.tally = tally

function ops.relog(op)
  if op.epoch == s.epoch then
    appendToCodeLog(op.text)
  end
  return outcome('done')
end

function ops.steer(op)
  if op.stamp ~= s.version then
    return outcome('again')
  end
  s.settings, s.version = op.text, max(now, s.version + 1)
  return outcome('done')
end

function ops.reset()
  empty(max(now, s.epoch + 1))
  s.reset_at = s.epoch
  return outcome('done')
end
