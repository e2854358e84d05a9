-- A worker's heartbeat. Returns Redis's time, the living workers, the format and the settings' digest.
--
-- KEYS: members (a sorted set, by expiry), reports (a hash by member), format, settings (a hash).
-- ARGV: member, lease in milliseconds, report, format, seconds that the settings outlive the last worker.
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)

for _, member in ipairs(redis.call('ZRANGE', KEYS[1], 0, now, 'BYSCORE')) do
  redis.call('HDEL', KEYS[2], member)
end
-- A first write that takes no memory lets the script finish in a full server.
redis.call('ZREMRANGEBYSCORE', KEYS[1], 0, now)

-- With nobody running, the newcomer's format stands.
local format = redis.call('GET', KEYS[3])
if format ~= ARGV[4] and (not format or redis.call('ZCARD', KEYS[1]) == 0) then
  format = ARGV[4]
  redis.call('SET', KEYS[3], format)
end
if format == ARGV[4] then
  redis.call('ZADD', KEYS[1], now + ARGV[2], ARGV[1])
  redis.call('HSET', KEYS[2], ARGV[1], ARGV[3])
  redis.call('EXPIRE', KEYS[4], ARGV[5])
end
return { time, redis.call('ZRANGE', KEYS[1], 0, -1), format, redis.call('HGET', KEYS[4], 'digest') }
