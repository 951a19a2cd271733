-- From here on, nothing depends on the fields of any layer but the first.

local olaf = Proto("olaf", "OLAF")
local truncated = ProtoExpert.new(
  "olaf.truncated", "The message ends inside a field", expert.group.MALFORMED, expert.severity.ERROR)
olaf.experts = { truncated }

local registered = {}
for _, layer in pairs(layers) do
  for _, spec in ipairs(layer) do
    registered[#registered + 1] = spec.field
    for _, bit in ipairs(spec.bits or {}) do registered[#registered + 1] = bit end
  end
end
olaf.fields = registered

-- Each of these returns the offset after what it added, or nil if the message ended too soon.
local add_layer

local function add_value(spec, size, bytes, offset, tree)
  if offset + size > bytes:len() then return nil end
  if size > 0 then
    local item = tree:add(spec.field, bytes(offset, size))
    for _, bit in ipairs(spec.bits or {}) do item:add(bit, bytes(offset, size)) end
  end
  return offset + size
end

-- A list runs to the end of the message.
local function add_list(spec, bytes, offset, tree)
  if offset == bytes:len() then return offset end
  local list = tree:add(bytes(offset), spec.name)
  while offset and offset < bytes:len() do
    if spec.each then
      offset = add_layer(spec.each, bytes, offset, list)
    else
      offset = add_value(spec, spec.size, bytes, offset, list)
    end
  end
  return offset
end

function add_layer(layer, bytes, start, parent)
  local tree, offset, ranges = parent:add(bytes(start), layer.name), start, {}
  for _, spec in ipairs(layer) do
    local from = offset
    if spec.each or spec.repeats then
      offset = add_list(spec, bytes, offset, tree)
    else
      offset = add_value(spec, spec.size or ranges[spec.size_in]:uint(), bytes, offset, tree)
    end
    if not offset then return nil end
    if offset > from then ranges[spec.name] = bytes(from, offset - from) end
  end
  tree:set_len(offset - start)
  return offset
end

-- The OLAF header's fields by name, or nil if the datagram is too short for it.
local function header_of(bytes)
  local header, offset = {}, 0
  for _, spec in ipairs(layers.Olaf) do
    if offset + spec.size > bytes:len() then return nil end
    header[spec.name] = bytes(offset, spec.size):uint()
    offset = offset + spec.size
  end
  return header
end

function olaf.dissector(bytes, info, root)
  local header = header_of(bytes)
  if not header then return 0 end
  local kind = kinds[header.kind] or { name = "Unknown", layers.Olaf }
  info.cols.protocol = "OLAF"
  info.cols.info = string.format("%s job %d cluster %d worker %d seq %.0f",
    kind.name, header.job, header.cluster, header.worker, header.seq)
  local tree, offset = root:add(olaf, bytes()), 0
  for _, layer in ipairs(kind) do
    if offset and offset < bytes:len() then offset = add_layer(layer, bytes, offset, tree) end
  end
  if not offset then tree:add_proto_expert_info(truncated) end
  return bytes:len()
end

-- Ports are picked free, so a message is known by its looks.
olaf:register_heuristic("udp", function(bytes, info, root)
  local header = header_of(bytes)
  local kind = header and kinds[header.kind]
  if not kind or header.format ~= FORMAT or header.job > MAX_JOBS or header.words > MAX_WORDS
      or bytes:reported_len() < kind.least + header.words * kind.word_bytes then
    return false
  end
  olaf.dissector(bytes, info, root)
  return true
end)
DissectorTable.get("udp.port"):add_for_decode_as(olaf)
