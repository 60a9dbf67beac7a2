
-- Which replicas are running, and what may be missing because one has gone.

-- A replica counts as running for ALIVE after its last batch, and is given up after SILENT.
local ALIVE, SILENT = 3000, 10000
-- Each replica sends twice a second, so a longer gap between any two batches is an outage.
local LONGEST_GAP = 1000

-- noteReplica records this replica as heard, and reports whether Redis is over its
-- maxmemory. Redis then refuses a command that adds data only if it is the script's
-- first write, so one that removes data lets the rest of the batch through.
local function noteReplica()
  local added = redis.pcall('ZADD', REPLICAS, int(now), batch.replica)
  local refused = type(added) == 'table'
  if refused or batch.leaving then
    redis.call('ZREM', REPLICAS, batch.replica)
  end
  if refused and not batch.leaving then
    redis.call('ZADD', REPLICAS, int(now), batch.replica)
  end
  return refused
end

-- countReplicas returns the time since which every replica has been heard. A lease that
-- expires later may have been renewed by one of them, and must be kept.
--
-- A replica that does not come back from an outage has taken its renewals with it. All
-- leases are then kept for as long as a token of that time can last.
local function countReplicas()
  if batch.retry and now - s.now > LONGEST_GAP and now > s.down_until + 2 * SILENT then
    s.down_until = now
  end
  local heard, allHeard = redis.call('ZRANGE', REPLICAS, 0, -1, 'WITHSCORES'), now
  s.replicas = 0
  for i = 1, #heard, 2 do
    local at = tonumber(heard[i + 1])
    if now < max(at, s.down_until) + SILENT then
      allHeard = min(allHeard, at)
      s.replicas = s.replicas + (at > now - ALIVE and 1 or 0)
    else
      redis.call('ZREM', REPLICAS, heard[i])
      if at < s.down_until then
        s.keep_until = max(s.keep_until, s.down_until + rules.session + 2000)
      end
    end
  end
  return allHeard
end
