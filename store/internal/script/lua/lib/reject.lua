-- Returns the error reply of a script that changed nothing because a precondition failed. Go maps code to an API error.
return function(code)
  return redis.error_reply('REJECTED ' .. code)
end
