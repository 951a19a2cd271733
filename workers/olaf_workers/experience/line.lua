-- The rules of line.py, on a stream with one consumer group. Redis runs each call atomically.
-- The stream describes the bundles. Their bytes lie in a hash, since Lua would copy them.
local stream, bundles, totals, bell, passes = unpack(KEYS)
local operation, request, limits = ARGV[1], cjson.decode(ARGV[2]), cjson.decode(ARGV[3])
local GROUP, MAX_PASSES = "workers", 1000
local time = redis.call("TIME")
local now_us = time[1] * 1e6 + time[2]

local function keep_alive()
  for _, key in ipairs(KEYS) do redis.call("PEXPIRE", key, limits.keep_ms) end
end

keep_alive() -- A script that has begun to write may go on when the server's memory is full.
if redis.call("EXISTS", stream, totals) < 2 then
  redis.call("DEL", stream, totals)
  redis.call("XGROUP", "CREATE", stream, GROUP, "0", "MKSTREAM")
end
local counts = setmetatable({ last_read = "0-0" }, { __index = function() return 0 end })
local saved = redis.call("HGETALL", totals)
for i = 1, #saved, 2 do counts[saved[i]] = tonumber(saved[i + 1]) or saved[i + 1] end

local function add(name, amount) counts[name] = counts[name] + amount end

local function parse(item)
  if not item then return nil end
  local entry = cjson.decode(item[2][2])
  entry.id, entry.arrived_us, entry.deliveries = item[1], tonumber(item[2][4]), 0
  return entry
end

local function first()
  return parse(redis.call("XRANGE", stream, "(" .. counts.last_read, "+", "COUNT", 1)[1])
end

local function has_room()
  local entry = first()
  return not entry or (counts.steps < limits.ahead_steps
    and counts.trajectories + counts.held + entry.trajectories <= limits.trajectories
    and counts.bytes + entry.bytes <= limits.bytes)
end

local left_the_line = 0
local function next_entry()
  local read = redis.call(
    "XREADGROUP", "GROUP", GROUP, limits.consumer, "COUNT", 1, "STREAMS", stream, ">")
  local entry = parse(read[1][2][1])
  counts.last_read, left_the_line = entry.id, left_the_line + 1
  add("trajectories", -entry.trajectories)
  add("steps", -entry.steps)
  return entry
end

local function settle(entry, outcome)
  redis.call("XACK", stream, GROUP, entry.id)
  redis.call("XDEL", stream, entry.id)
  redis.call("HDEL", bundles, entry.name)
  add(outcome, entry.trajectories)
  add("bytes", -entry.bytes)
end

local function ahead(a, b) return (a - b + 2 ^ 31) % 2 ^ 32 - 2 ^ 31 end

local function fault(entry, demand)
  if entry.deliveries >= limits.deliveries then return "abandoned" end
  if now_us - entry.arrived_us > limits.age_us then return "expired" end
  if not demand then return nil end
  local is_known = demand.server_epoch ~= 0 and entry.server_epoch ~= 0
  local restarts = is_known and ahead(demand.server_epoch, entry.server_epoch) or 0
  local lags = ahead(demand.version, entry.version) > limits.lag
  return (restarts > 0 or (restarts == 0 and lags)) and "lagged" or nil
end

local function evict_stale(demand)
  for _ = 1, limits.delivery_bundles do -- The server does nothing else meanwhile.
    local entry = first()
    local outcome = entry and fault(entry, demand)
    if not outcome then return end
    settle(next_entry(), outcome)
  end
end

local cursor = "0-0"
local function overdue()
  if not cursor or counts.held == 0 then return nil end
  local claim = redis.call(
    "XAUTOCLAIM", stream, GROUP, limits.consumer, limits.lease_ms, cursor, "COUNT", 1)
  local entry = parse(claim[2][1])
  cursor = entry and claim[1] ~= "0-0" and claim[1]
  if entry then
    entry.deliveries = redis.call("XPENDING", stream, GROUP, entry.id, entry.id, 1)[1][4] - 1
    add("held", -entry.trajectories)
  end
  return entry
end

local function deliver(entry)
  if entry.deliveries > 0 then add("redelivered", entry.trajectories) end
  add("held", entry.trajectories)
  add("recent_age_us", limits.recent_weight * (now_us - entry.arrived_us - counts.recent_age_us))
  return { entry.id, entry.name }
end

local function push(list, count, most)
  for _ = 1, math.min(count, most - redis.call("LLEN", list)) do redis.call("RPUSH", list, 1) end
end

local function grant_passes(count)
  if count > 0 and has_room() then push(passes, count, MAX_PASSES) end
end

local operations = {}

function operations.store(bundle)
  redis.call("XADD", stream, "*", "bundle", ARGV[2], "arrived_us", string.format("%.0f", now_us))
  add("received", bundle.trajectories)
  add("trajectories", bundle.trajectories)
  add("steps", bundle.steps)
  add("bytes", bundle.bytes)
  evict_stale()
  while counts.trajectories > 0
    and (counts.trajectories + counts.held > limits.trajectories or counts.bytes > limits.bytes) do
    settle(next_entry(), "overflowed")
  end
  push(bell, 1, 1)
  if has_room() then return 1 end
  redis.call("DEL", passes)
  return 0
end

function operations.take(demand)
  evict_stale(demand)
  local is_short = counts.steps < demand.least_steps and has_room()
  local parcels, steps, size = {}, 0, 0
  for _ = 1, limits.delivery_bundles do
    if steps >= demand.steps or size >= limits.delivery_bytes then break end
    local entry = overdue()
    if not entry and (counts.trajectories == 0 or (is_short and #parcels == 0)) then break end
    entry = entry or next_entry()
    local outcome = fault(entry, demand)
    if outcome then
      settle(entry, outcome)
    else
      parcels[#parcels + 1], steps, size = deliver(entry), steps + entry.steps, size + entry.bytes
    end
  end
  grant_passes(left_the_line)
  if #parcels > 0 and counts.trajectories > 0 then push(bell, 1, 1) end
  return parcels
end

function operations.renew(receipts)
  for _, id in ipairs(receipts) do -- With JUSTID this counts as no delivery.
    redis.call("XCLAIM", stream, GROUP, limits.consumer, 0, id, "JUSTID")
  end
end

function operations.acknowledge(receipts)
  local had_room, count = has_room(), 0
  for _, id in ipairs(receipts) do
    if redis.call("XACK", stream, GROUP, id) == 1 then
      local entry = parse(redis.call("XRANGE", stream, id, id)[1])
      add("held", -entry.trajectories)
      settle(entry, "acknowledged")
      count = count + 1
    end
  end
  if not had_room then grant_passes(count) end
end

function operations.backlog()
  evict_stale()
  local entry = first()
  local backlog = { has_room = has_room(), recent_age_ms = counts.recent_age_us / 1000 }
  backlog.oldest_age_ms = entry and (now_us - entry.arrived_us) / 1000 or 0
  for name, count in pairs(counts) do backlog[name] = count end
  return cjson.encode(backlog)
end

local reply, fields = operations[operation](request), {}
for name, count in pairs(counts) do
  fields[#fields + 1] = name
  fields[#fields + 1] = count
end
redis.call("HSET", totals, unpack(fields))
keep_alive()
return reply
