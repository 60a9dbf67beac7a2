
-- Counting what becomes of the visitors, for a sale's report.

local function countEntry(lane, op)
  lane.entered = lane.entered + 1
  redis.call('HINCRBY', WAITS, int(base(lane) / LANE_SPAN) .. ':' .. int(op.wait), 1)
end

local function countEmergencyEntry(op)
  local lane = laneOf(op.position)
  if lane then
    countEntry(lane, op)
    lane.uncounted = lane.uncounted - (op.position == 0 and 1 or 0)
  end
end

local function countLeaver(name, rank)
  if score(ANSWERED, name) then
    return score(AWAITING_SEAT, name) ~= nil
  end
  redis.call('ZADD', LEFT, int(rank), name)
  s.any_left = true
  return true
end

local function beginCounting()
  if s.counted_since == 0 then
    s.counted_since, s.uncounted = now, s.called - s.entered
  end
end

local function tally()
  local counts = {
    epoch = s.epoch, generation = s.generation, reset_at = s.reset_at, counted_since = s.counted_since, completed = s.completed,
    lanes = {}, waits = {},
  }
  local stored = redis.call('HGETALL', WAITS)
  for i = 1, #stored, 2 do
    counts.waits[stored[i]] = tonumber(stored[i + 1])
  end
  if not counts.waits.since then
    redis.call('HSET', WAITS, 'since', int(now))
  end
  counts.waits_since, counts.waits.since = counts.waits.since or now, nil
  for i, lane in ipairs(allLanes()) do
    local inLine = unspent(lane) + count(AWAITING_SEAT, base(lane), lane.joined) - count(LEFT, lane.lapsed, lane.joined)
    counts.lanes[i] = {name = lane.lane, joined = lane.joined - base(lane) - lane.uncounted, admitted = lane.entered, in_line = inLine}
  end
  return {code = 'done', text = cjson.encode(counts)}
end
