
-- One batch, from start to end.

local ALIVE, SILENT = 3000, 10000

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

-- countReplicas returns the time since which every replica has been heard.
local function countReplicas()
  local heard, allHeard = redis.call('ZRANGE', REPLICAS, 0, -1, 'WITHSCORES'), now
  s.replicas = 0
  for i = 1, #heard, 2 do
    local at = tonumber(heard[i + 1])
    if at <= now - SILENT then
      redis.call('ZREM', REPLICAS, heard[i])
    else
      allHeard = min(allHeard, at)
      s.replicas = s.replicas + (at > now - ALIVE and 1 or 0)
    end
  end
  return allHeard
end

local function isWrongType(cause)
  return string.find(cause, 'WRONGTYPE', 1, true)
end

-- attempt calls a function, and returns its result or else its error's text.
local function attempt(work, argument)
  local done, result = pcall(work, argument)
  if done then
    return result
  end
  return nil, tostring(type(result) == 'table' and result.err or result)
end

-- An operation that fails must not hold up the others, which would be sent with it again.
local function perform(op)
  local result, cause = attempt(ops[op.kind], setmetatable(op, OP_DEFAULTS))
  if cause and isWrongType(cause) then
    error(cause)
  end
  return result or {code = 'failed', error = cause}
end

local function apply()
  local outOfMemory = noteReplica()
  load()
  s.out_of_memory = outOfMemory
  local allHeard = countReplicas()
  -- The feed is numbered afresh after a loss.
  if not seen or seen.generation ~= s.generation then
    batch.cursor = 0
  end

  local result = {state = s, stale = rules.version ~= s.version}
  if not result.stale then
    tick(allHeard)
    if batch.ops then
      result.outcomes = {}
      for i, op in ipairs(batch.ops) do
        result.outcomes[i] = perform(op)
      end
      s.rev = s.rev + 1
      -- The batch's rules are out of date if this batch steered.
      if rules.version == s.version then
        call()
      end
    end
  end
  s.awaited = s.called > s.overdue and unanswered(s.called) or 0
  redis.call('SET', STATE, cjson.encode(s))

  result.endings, result.cursor = unheardRevocations()
  result.sweeping = sweeping
  return cjson.encode(result)
end

local result, cause = attempt(apply)
if cause and isWrongType(cause) then
  -- Something else has written to one of the sets. The next batch takes them for lost.
  redis.call('UNLINK', unpack(KEYS, 2))
end
return result or redis.error_reply(cause)
