
-- One batch, from start to end.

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

local function keepPace()
  if batch.pace and seen and seen.pace == s.pace then
    s.pace, s.stays = batch.pace, string.sub(s.stays, #seen.stays + 1)
  end
end

local function apply()
  local outOfMemory = noteReplica()
  load()
  s.out_of_memory = outOfMemory
  noteRelogging()
  local allHeard = countReplicas()
  -- The feed is numbered afresh after a loss.
  if not seen or seen.generation ~= s.generation then
    batch.cursor = 0
  end

  local result = {state = s, stale = rules.version ~= s.version}
  local rev = s.rev
  if not result.stale then
    keepPace()
    tick(allHeard)
    if batch.ops then
      result.outcomes = {}
      local wrote = false
      for i, op in ipairs(batch.ops) do
        result.outcomes[i], wrote = perform(op), wrote or op.kind ~= 'look' and op.kind ~= 'tally'
      end
      s.rev = s.rev + (wrote and 1 or 0)
      -- The batch's rules are out of date if this batch steered.
      if rules.version == s.version then
        call()
      end
    end
    rest(result, s.rev ~= rev)
  end
  s.awaited = reserved()
  redis.call('SET', STATE, cjson.encode(s))

  result.endings, result.cursor = unheardRevocations()
  result.codes, result.codes_from = unheardCodes()
  result.sweeping = sweeping
  return cjson.encode(result)
end

local result, cause = attempt(apply)
if cause and isWrongType(cause) then
  -- Something else has written to one of the sets. The next batch takes them for lost.
  redis.call('UNLINK', unpack(KEYS, 2, #KEYS - 1))
end
return result or redis.error_reply(cause)
