-- For wrk: a claim by a new user, with a key, each time. Arguments: the resource and the service key.
local path, credential, count

function init(args)
  path, credential, count = "/v1/resources/" .. args[1] .. "/claims", "Bearer " .. args[2], 0
end

function request()
  count = count + 1
  local user = (count * 2654435761) % 4294967296
  local headers = {
    ["Authorization"] = credential,
    ["Content-Type"] = "application/json",
    ["Idempotency-Key"] = "k" .. user,
    ["Prefer"] = "wait=30",
  }
  return wrk.format("POST", path, headers, '{"user":"u' .. user .. '"}')
end
