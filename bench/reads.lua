-- For wrk: reads the path on each line of a file, round and round.
-- Arguments: that file, and optionally a file with the body that every answer must have.
local requests, sent, threads = {}, 0, {}
local expected
wrong = 0

function setup(thread)
  threads[#threads + 1] = thread
end

function init(args)
  for path in io.lines(args[1]) do
    requests[#requests + 1] = wrk.format('GET', path)
  end
  -- Without a `response` function, wrk looks only at the status, which is faster.
  if args[2] then expected = io.open(args[2]):read('*a') else response = nil end
end

function request()
  sent = sent % #requests + 1
  return requests[sent]
end

function response(_, headers, body)
  local is_marked = (headers['cache-status'] or ''):find('detail=stale', 1, true)
  if is_marked or body ~= expected then wrong = wrong + 1 end
end

function done()
  local count = threads[1]:get('wrong')
  if count > 0 then print('Wrong or stale answers: ' .. count) end
end
