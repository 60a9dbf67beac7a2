
-- The log of presale codes.

local CODE_LOG_PAGE = 64 * 1024

-- While a replica is writing back what Redis has lost, another that knows less must not take a code for free.
local function noteRelogging()
  if batch.relogging or seen and seen.epoch == s.epoch and seen.generation ~= s.generation and seen.code_log > s.code_log then
    s.relog_until = now + 1000
  end
end

local function appendToCodeLog(text)
  s.code_log = redis.call('APPEND', CODE_LOG, text)
end

local function logCode(prefix, position)
  if position > LANE_SPAN then
    appendToCodeLog(prefix .. int(position) .. ' ')
  end
end

local function mayBeTaken(op)
  if op.epoch ~= s.epoch or op.stamp ~= s.generation or op.heard > s.code_log or s.code_log - op.heard > CODE_LOG_PAGE then
    return true
  end
  local unheard = op.heard < s.code_log and redis.call('GETRANGE', CODE_LOG, int(op.heard), -1) or ''
  return string.find(unheard, op.code .. '=', 1, true) or string.find(unheard, '!' .. int(op.replaces) .. ' ', 1, true)
end

local function unheardCodes()
  local from = seen and seen.generation == s.generation and seen.epoch == s.epoch and min(batch.code_cursor or 0, s.code_log) or 0
  return from < s.code_log and redis.call('GETRANGE', CODE_LOG, int(from), int(from + CODE_LOG_PAGE - 1)) or nil, from
end
