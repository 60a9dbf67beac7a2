
-- When a line is idle, so that replicas need not send a batch for it twice a second.

local function unspent(lane)
  return max(lane.joined - lane.lapsed - count(ANSWERED, lane.lapsed, lane.joined), 0)
end

local function isSettled(lane)
  return unspent(lane) == 0
end

local function isIdle()
  return s.inside + s.standing == 0 and not s.settling and not findLane(function(lane) return running(lane) and not isSettled(lane) end)
end

local function rest(result, changed)
  local idle = (s.resting or batch.may_rest or false) and isIdle()
  result.woke = s.resting and (changed or not idle)
  result.rests = idle and batch.may_rest or false
  s.resting = result.rests or s.resting and not result.woke
  if result.rests then
    redis.call('ZREM', REPLICAS, batch.replica)
  end
end
