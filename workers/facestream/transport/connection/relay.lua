-- Copy entries from a shard's outbox to a public stream, each once, however many workers try.
--
-- KEYS: the public stream; a hash beside it, of the last entry copied from each outbox.
-- ARGV: the outbox's name, then for each entry in order: its id, how many entries to keep, the number of
-- its fields and values, and those.
local function parts(id)
  local ms, sequence = string.match(id, '(%d+)-(%d+)')
  return tonumber(ms), tonumber(sequence)
end

-- A first write that takes no memory lets the script finish in a full server.
redis.call('HDEL', KEYS[2], '')
local copied_ms, copied_sequence = parts(redis.call('HGET', KEYS[2], ARGV[1]) or '0-0')
local at = 2
while at <= #ARGV do
  local last = at + 2 + ARGV[at + 2]
  local ms, sequence = parts(ARGV[at])
  if ms > copied_ms or (ms == copied_ms and sequence > copied_sequence) then
    redis.call('XADD', KEYS[1], 'MAXLEN', '~', ARGV[at + 1], '*', unpack(ARGV, at + 3, last))
    redis.call('HSET', KEYS[2], ARGV[1], ARGV[at])
  end
  at = last + 1
end
