-- Copy entries from a shard's outbox to a public stream, each once, however many workers try.
--
-- KEYS: the public stream; a hash beside it, of the last entry copied from each outbox.
-- ARGV: the outbox's name, then for each entry in order: its id, how many entries to keep, camera, json.
local function parts(id)
  local ms, sequence = string.match(id, '(%d+)-(%d+)')
  return tonumber(ms), tonumber(sequence)
end

-- A first write that takes no memory lets the script finish in a full server.
redis.call('HDEL', KEYS[2], '')
local copied_ms, copied_sequence = parts(redis.call('HGET', KEYS[2], ARGV[1]) or '0-0')
for at = 2, #ARGV, 4 do
  local ms, sequence = parts(ARGV[at])
  if ms > copied_ms or (ms == copied_ms and sequence > copied_sequence) then
    local kept, camera, json = unpack(ARGV, at + 1, at + 3)
    redis.call('XADD', KEYS[1], 'MAXLEN', '~', kept, '*', 'camera', camera, 'json', json)
    redis.call('HSET', KEYS[2], ARGV[1], ARGV[at])
  end
end
