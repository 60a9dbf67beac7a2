
-- The operations. Each returns an Outcome.

local ops = {}

local MAX_STAYS = 1000

-- An Op's JSON leaves out the fields that are zero.
local OP_DEFAULTS = {__index = {epoch = 0, position = 0, rank = 0, stamp = 0, at = 0, expiry = 0, text = ''}}

local function outcome(code, position, expiry)
  return {code = code, position = position, expiry = expiry}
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

local function member(id, position)
  return id .. ':' .. int(position)
end

local function spend(op)
  if op.rank ~= 0 then
    redis.call('ZADD', ANSWERED, int(op.rank), member(op.id, op.position))
  end
end

local function seat(id, position, rank, showRate)
  local awaitingAhead = s.standing > 0 and count(AWAITING_SEAT, 0, rank - 1) or 0
  if rules.rate > 0 and s.tokens < awaitingAhead + 1 then
    return nil
  end
  if rules.capacity > 0 and unanswered(rank - 1) * showRate + awaitingAhead + 0.5 >= rules.capacity - s.inside then
    return nil
  end
  local expiry = newExpiry()
  redis.call('ZADD', ANSWERED, int(rank), member(id, position))
  s.inside = s.inside + redis.call('ZADD', LEASES, int(expiry), id)
  s.admitted = s.admitted + 1
  s.tokens = rules.rate > 0 and s.tokens - 1 or s.tokens
  return outcome('seated', position, expiry)
end

local function hasSeat()
  return running() and not s.gathering and s.called == s.joined
    and (rules.capacity == 0 or s.inside + s.standing + unanswered(s.called) < rules.capacity)
    and (rules.rate == 0 or s.credit >= 1 and s.tokens >= s.standing + 1)
end

function ops.join(op)
  local expiry, position = lease(op.id), score(PLACES, op.id)
  if expiry then
    s.repeated_at = now
    return outcome('seated', position, expiry)
  elseif position and position ~= op.position then
    return ops.look(op)
  elseif s.settling then
    return outcome('again')
  elseif not rules.joining then
    return outcome('closed')
  elseif s.joined - s.called >= rules.max_waiting then
    return outcome('full')
  elseif op.walk_in and not hasSeat() then
    return outcome('no_seat')
  elseif s.out_of_memory and not hasSeat() then
    return outcome('again')
  end
  s.joined = s.joined + 1
  redis.call('ZADD', PLACES, int(s.joined), op.id)
  if s.called == s.joined - 1 then
    call()
  end
  return s.called == s.joined and seat(op.id, s.joined, s.joined, 1) or outcome('placed', s.joined)
end

function ops.claim(op)
  if op.epoch ~= s.epoch then
    return outcome('lapsed')
  end
  local expiry = resumeLease(op.id)
  if expiry then
    spend(op)
    s.repeated_at = now
    return outcome('seated', op.position, expiry)
  elseif op.rank > s.called or s.settling then
    return outcome('again')
  end

  local name = member(op.id, op.position)
  local awaiting = s.standing > 0 and score(AWAITING_SEAT, name)
  if not awaiting and (op.rank <= s.lapsed or score(ANSWERED, name)) then
    return outcome('lapsed')
  elseif not running() then
    return outcome('again')
  end
  local seated = seat(op.id, op.position, op.rank, s.show)
  if not seated then
    redis.call('ZADD', ANSWERED, int(op.rank), name)
    redis.call('ZADD', LAST_CLAIM, int(s.clock), name)
    s.standing = s.standing + redis.call('ZADD', AWAITING_SEAT, int(op.rank), name)
  elseif awaiting then
    redis.call('ZREM', LAST_CLAIM, name)
    s.standing = s.standing - redis.call('ZREM', AWAITING_SEAT, name)
  end
  return seated or outcome('standing', op.position)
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
  if not expiry then
    s.admitted = s.admitted + (returned and 0 or 1)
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
  if op.stamp ~= 0 then
    noteReturn(op)
  end
  local leased = redis.call('ZREM', LEASES, op.id) == 1
  if leased and op.stamp ~= 0 and #s.stays < MAX_STAYS then
    s.stays = s.stays .. int(max(now - op.stamp, 0)) .. ' '
  end
  local position = leased and score(PLACES, op.id) or 0
  if position > s.lapsed then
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
    return outcome('seated', position, expiry)
  elseif not position then
    return outcome('done')
  elseif score(AWAITING_SEAT, member(op.id, position)) then
    return outcome('standing', position)
  end
  return outcome(score(ANSWERED, member(op.id, position)) and 'lapsed' or 'known', position)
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
