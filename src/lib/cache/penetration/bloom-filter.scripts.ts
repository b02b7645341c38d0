import { Script } from '../../redis/script.js';

// Every script takes the same KEYS: the live filter's data and its description (a hash), then the
// same two for the filter being built.

const BACKENDS = `
local function bitsOf(filter, key)
  local digest, bits = redis.sha1hex(key), {}
  local first, step = tonumber(digest:sub(1, 8), 16), tonumber(digest:sub(9, 16), 16)
  for i = 1, filter.hashes do bits[i] = (first + i * step) % filter.bits end
  return bits
end

local backends = {}

backends['bitmap'] = {
  -- The seal follows the bits, so writing it makes room for them.
  create = function() end,
  seal = function(filter, seal) redis.call('SETRANGE', filter.data, filter.bits / 8, seal) end,
  bears = function(filter, seal)
    return redis.call('GETRANGE', filter.data, filter.bits / 8, -1) == seal
  end,
  has = function(filter, key)
    for _, bit in ipairs(bitsOf(filter, key)) do
      if redis.call('GETBIT', filter.data, bit) == 0 then return false end
    end
    return true
  end,
  add = function(filter, key)
    for _, bit in ipairs(bitsOf(filter, key)) do redis.call('SETBIT', filter.data, bit, 1) end
  end,
}

backends['redis-bloom'] = {
  create = function(filter) redis.call('BF.RESERVE', filter.data, filter.rate, filter.capacity) end,
  has = function(filter, key) return redis.call('BF.EXISTS', filter.data, key) == 1 end,
  add = function(filter, key) redis.call('BF.INSERT', filter.data, 'NOCREATE', 'ITEMS', key) end,
}
-- Here the seal is one more key in the filter.
backends['redis-bloom'].seal = backends['redis-bloom'].add
backends['redis-bloom'].bears = backends['redis-bloom'].has`;

const PRELUDE = `${BACKENDS}

local function describe(data, description)
  local filter = {}
  local fields = redis.pcall('HGETALL', description)
  for i = 1, #fields, 2 do filter[fields[i]] = fields[i + 1] end
  filter.data, filter.description, filter.ops = data, description, backends[filter.backend]
  return filter
end

local function sealOf(f)
  local fields = { f.token, f.epoch, f.bits, f.hashes, f.capacity, f.last or '', f.builtAt or '' }
  return redis.sha1hex(table.concat(fields, ' ', 1, 7))
end

local function isWhole(filter)
  return tonumber(filter.count) and filter.ops.bears(filter, sealOf(filter))
end

-- A filter exists only while its data bears the seal of its description, and only a build sets
-- that. So a key that is lost or overwritten loses the filter, and never leaves one that lacks keys.
local function open(data, description)
  local filter = describe(data, description)
  local readable, whole = pcall(isWhole, filter)
  if readable and whole then return filter end
end

-- Asking first means that a full Redis is not written to for a key that it already has.
local function addFrom(filter, firstArgument)
  local added = 0
  for i = firstArgument, #ARGV do
    if not filter.ops.has(filter, ARGV[i]) then
      filter.ops.add(filter, ARGV[i])
      added = added + 1
    end
  end
  if added > 0 then redis.call('HINCRBY', filter.description, 'count', added) end
end

local function nowMs()
  local time = redis.call('TIME')
  return time[1] * 1000 + math.floor(time[2] / 1000)
end`;

/** Replies with the last key that the build saw if the key is not in the filter, else nil. */
export const LACKS = new Script<string | null>(`
-- ARGV: epoch, key
${PRELUDE}
local live = open(KEYS[1], KEYS[2])
if live and live.epoch == ARGV[1] and not live.ops.has(live, ARGV[2]) then return live.last end
return nil`);

export const ADD = new Script<null>(`
-- ARGV: keys
${PRELUDE}
for i = 1, 3, 2 do
  local filter = open(KEYS[i], KEYS[i + 1])
  -- A full Redis refuses the add but takes the delete: no filter is better than a wrong one.
  if filter and not pcall(addFrom, filter, 1) then redis.call('DEL', KEYS[i], KEYS[i + 1]) end
end
return nil`);

type StatusReply = [backend: string, last: string, count: number, capacity: number, ageMs: number];

export const STATUS = new Script<StatusReply | null>(`
-- ARGV: epoch
${PRELUDE}
local live = open(KEYS[1], KEYS[2])
if not live or live.epoch ~= ARGV[1] then return nil end
return { live.backend, live.last, live.count + 0, live.capacity + 0, nowMs() - live.builtAt }`);

// The description of the filter being built is also the builder's lock: it holds a token and
// expires unless the builder keeps going.

export const CLAIM = new Script<0 | 1>(`#!lua
-- ARGV: token, lock ms, epoch
-- The first line makes a full Redis refuse the script. It takes any write that follows a DEL.
${PRELUDE}
if describe(KEYS[3], KEYS[4]).epoch == ARGV[3] then return 0 end
redis.call('DEL', KEYS[3], KEYS[4])
redis.call('HSET', KEYS[4], 'token', ARGV[1], 'epoch', ARGV[3])
return redis.call('PEXPIRE', KEYS[4], ARGV[2])`);

const WHILE_CLAIMED = `${PRELUDE}
if describe(KEYS[3], KEYS[4]).token ~= ARGV[1] then return 0 end
redis.call('PEXPIRE', KEYS[3], ARGV[2])
redis.call('PEXPIRE', KEYS[4], ARGV[2])`;

export const RENEW = new Script<0 | 1>(`
-- ARGV: token, lock ms
${WHILE_CLAIMED}
return 1`);

export const CREATE = new Script<0 | 1>(`
-- ARGV: token, lock ms, then the fields and values of the description
${WHILE_CLAIMED}
redis.call('HSET', KEYS[4], 'count', 0, unpack(ARGV, 3))
local built = describe(KEYS[3], KEYS[4])
built.ops.create(built)
built.ops.seal(built, sealOf(built))
return redis.call('PEXPIRE', KEYS[3], ARGV[2])`);

export const FEED = new Script<0 | 1>(`
-- ARGV: token, lock ms, keys
${WHILE_CLAIMED}
local built = open(KEYS[3], KEYS[4])
if not built then return 0 end
addFrom(built, 3)
return 1`);

export const SWAP = new Script<0 | 1>(`
-- ARGV: token, lock ms, the last key that the build saw
${WHILE_CLAIMED}
if not open(KEYS[3], KEYS[4]) then return 0 end
redis.call('HSET', KEYS[4], 'last', ARGV[3], 'builtAt', nowMs())
local built = describe(KEYS[3], KEYS[4])
built.ops.seal(built, sealOf(built))
for i = 1, 2 do
  redis.call('RENAME', KEYS[i + 2], KEYS[i])
  redis.call('PERSIST', KEYS[i])
end
return 1`);

export const ABANDON = new Script<number>(`
-- ARGV: token, lock ms
${WHILE_CLAIMED}
return redis.call('DEL', KEYS[3], KEYS[4])`);
