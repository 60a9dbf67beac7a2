
-- The operations that give a place or a seat, or take a place away.

local function seat(lane, op, position, rank, showRate, elsewhere)
  local id = op.id
  local awaitingAhead = s.standing > 0 and count(AWAITING_SEAT, base(lane), rank - 1) or 0
  if rules.rate > 0 and s.tokens < awaitingAhead + 1 then
    return nil
  end
  if rules.capacity > 0 and unanswered(lane, rank - 1) * showRate + awaitingAhead + 0.5 >= rules.capacity - s.inside - elsewhere then
    return nil
  end
  local expiry = newExpiry()
  redis.call('ZADD', ANSWERED, int(rank), member(id, position))
  redis.call('HSET', BEGAN, id, int(now))
  s.inside = s.inside + redis.call('ZADD', LEASES, int(expiry), id)
  s.admitted = s.admitted + 1
  countEntry(lane, op)
  s.tokens = rules.rate > 0 and s.tokens - 1 or s.tokens
  return {code = 'seated', position = position, expiry = expiry, began = now}
end

local function hasSeat(lane)
  return running(lane) and not lane.gathering and lane.called == lane.joined
    and (rules.capacity == 0 or s.inside + s.standing + reserved() < rules.capacity)
    and (rules.rate == 0 or s.credit >= 1 and s.tokens >= s.standing + 1)
end

local function stopAwaitingSeat(name)
  redis.call('ZREM', LAST_CLAIM, name)
  s.standing = s.standing - redis.call('ZREM', AWAITING_SEAT, name)
end

local function giveUp(op)
  local id, position = op.id, op.position
  if position ~= 0 and redis.call('ZADD', PLACES, int(position), member(id, position)) == 1 then
    local unused = countLeaver(member(id, position), op.rank)
    stopAwaitingSeat(member(id, position))
    logCode('~', position)
    return unused
  end
end

local function addPlace(lane, op)
  lane.joined = lane.joined + 1
  redis.call('ZADD', PLACES, int(lane.joined), op.id)
  if op.code then
    logCode(op.code .. '=', lane.joined)
  end
  if lane.called == lane.joined - 1 then
    call()
  end
  if lane.called < lane.joined then
    return outcome('placed', lane.joined)
  end
  local elsewhere = s.lanes and reserved(lane) + s.standing - count(AWAITING_SEAT, base(lane), lane.joined) or 0
  local admitted = seat(lane, op, lane.joined, lane.joined, 1, elsewhere)
  if admitted then
    logCode('!', lane.joined)
  end
  return admitted or outcome('placed', lane.joined)
end

function ops.join(op)
  local expiry, position, lane = lease(op.id), score(PLACES, op.id), laneNamed(op.lane)
  if expiry then
    s.repeated_at = now
    return seated(op.id, position, expiry)
  elseif position and position ~= op.position then
    return ops.look(op)
  elseif s.settling or not lane or op.code and now < (s.relog_until or 0) then
    return outcome('again')
  elseif not rules.joining then
    return outcome('closed')
  elseif lane.joined - lane.called >= rules.max_waiting then
    return outcome('full')
  elseif op.walk_in and not hasSeat(lane) then
    return outcome('no_seat')
  elseif s.out_of_memory and not hasSeat(lane) then
    return outcome('again')
  elseif op.code and mayBeTaken(op) then
    return outcome('unheard')
  end
  if op.lane then
    local old, unused = laneOf(op.position), giveUp(op)
    if unused and old and op.rank > old.lapsed then
      old.uncounted = old.uncounted + 1
    end
    uncountAddress(op)
  else
    local crowded, doubtful = isCrowded(op)
    if crowded then
      return {code = 'crowded', text = doubtful}
    end
    countAddress(op)
  end
  return addPlace(lane, op)
end

function ops.claim(op)
  if op.epoch ~= s.epoch then
    return outcome('lapsed')
  end
  local expiry, lane = resumeLease(op.id), laneOf(op.rank)
  if expiry then
    spend(op)
    s.repeated_at = now
    return seated(op.id, op.position, expiry)
  elseif not lane or op.rank > lane.called or s.settling then
    return outcome('again')
  end

  local name = member(op.id, op.position)
  local awaiting = s.standing > 0 and score(AWAITING_SEAT, name)
  if not awaiting and (op.rank <= lane.lapsed or score(ANSWERED, name) or score(PLACES, name)) then
    return outcome('lapsed')
  elseif not running(lane) then
    return outcome('again')
  end
  if op.rank <= lane.overdue and not awaiting then
    correctPass(lane, -1)
  end
  local admitted = seat(lane, op, op.position, op.rank, s.show, 0)
  if not admitted then
    redis.call('ZADD', ANSWERED, int(op.rank), name)
    redis.call('ZADD', LAST_CLAIM, int(lane.clock), name)
    s.standing = s.standing + redis.call('ZADD', AWAITING_SEAT, int(op.rank), name)
  elseif awaiting then
    stopAwaitingSeat(name)
  end
  if admitted and not op.lost then
    logCode('!', op.position)
  end
  return admitted or outcome('standing', op.position)
end

function ops.give_up(op)
  if op.epoch == s.epoch then
    giveUp(op)
  end
  return outcome('done')
end

function ops.recount(op)
  if op.epoch == s.epoch then
    redis.call('ZADD', PLACES, 'NX', int(op.position), op.id)
    countAddress(op)
  end
  return outcome('done')
end
