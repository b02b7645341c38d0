-- For wrk: reads the product on each line of a file, round and round, or replaces it.
-- Arguments: the file, then for writes the API key.
local requests, sent = {}, 0

function init(args)
  local file, key = args[1], args[2]
  for id in io.lines(file) do
    local path = '/products/' .. id
    if key then
      local headers = { Authorization = 'Bearer ' .. key, ['Content-Type'] = 'application/json' }
      local body = string.format('{"sku":"BENCH-%s","name":"Kettle %d","price":"19.99"}', id, #requests)
      requests[#requests + 1] = wrk.format('PUT', path, headers, body)
    else
      requests[#requests + 1] = wrk.format('GET', path)
    end
  end
end

function request()
  sent = sent % #requests + 1
  return requests[sent]
end
