-- The Redis server's time in Unix milliseconds. No script reads a node's clock.
local time = redis.call('TIME')
return time[1] * 1000 + math.floor(time[2] / 1000)
