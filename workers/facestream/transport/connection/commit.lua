-- Apply transactions in one shard, each wholly or not at all. Returns 1 or 0 for each.
--
-- ARGV is a series of transactions: the number of arguments that follow in it, then its steps.
-- A step is the length of a command, the reply that it must give, and the command. A transaction stops at its
-- first wrong reply, so its guards come first. An empty reply accepts any; an array is compared by its length.
local applied = {}
local at = 1
while at <= #ARGV do
  local last = at + ARGV[at]
  local passed = 1
  at = at + 1
  while at <= last do
    local length, expected = ARGV[at], ARGV[at + 1]
    local reply = redis.call(unpack(ARGV, at + 2, at + 1 + length))
    if expected ~= '' and expected ~= tostring(type(reply) == 'table' and #reply or reply) then
      passed = 0
      break
    end
    at = at + 2 + length
  end
  applied[#applied + 1] = passed
  at = last + 1
end
return applied
