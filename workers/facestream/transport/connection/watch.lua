-- Note the cameras that a page is looking at, and forget those that no page has asked for lately.
-- KEYS: the set of watched cameras.  ARGV: the expiry in milliseconds, then the cameras.
local time = redis.call('TIME')
local now_ms = time[1] * 1000 + math.floor(time[2] / 1000)
redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', now_ms - ARGV[1])
for index = 2, #ARGV do
  redis.call('ZADD', KEYS[1], now_ms, ARGV[index])
end
redis.call('PEXPIRE', KEYS[1], ARGV[1])
