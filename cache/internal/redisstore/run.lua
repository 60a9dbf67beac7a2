-- This file comes first in claim.lua and release.lua.
--
-- A server that has restarted from a snapshot, or has taken over in a failover, may hold a copy
-- and lack the purge that followed it. So a record counts only in the run of Redis that stored it.
-- The result is '' if INFO is not allowed.
local function currentRun()
  local info = redis.pcall('INFO', 'server')
  return type(info) == 'string' and info:match('run_id:(%x+)') or ''
end

