import { Script } from '../../stores/redis/script.js';

// Every script takes the same KEYS: the live filter's data and its description (a hash), then the
// same two for the filter being built.
//
// The two keys of a filter must belong together. If only the data were restored from a backup, the
// description would promise keys that the data lacks, and those would get a false 404. So the data
// holds a checksum of the description, which changes with every added key. If the two disagree, the
// filter counts as missing.

const BACKENDS = `
local function bitsOf(filter, key)
  local digest, bits = redis.sha1hex(key), {}
  local first, step = tonumber(digest:sub(1, 8), 16), tonumber(digest:sub(9, 16), 16)
  for i = 1, filter.hashes do bits[i] = (first + i * step) % filter.bits end
  return bits
end

local backends = {}

backends['bitmap'] = {
  -- The checksum is stored after the bits, so writing it also makes room for them.
  create = function() end,
  setChecksum = function(filter, checksum) redis.call('SETRANGE', filter.data, filter.bits / 8, checksum) end,
  hasChecksum = function(filter, checksum)
    return redis.call('GETRANGE', filter.data, filter.bits / 8, -1) == checksum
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
-- Here the checksum is added to the filter like any other key.
backends['redis-bloom'].setChecksum = backends['redis-bloom'].add
backends['redis-bloom'].hasChecksum = backends['redis-bloom'].has`;

const PRELUDE = `${BACKENDS}

local function describe(data, description)
  local filter = {}
  local fields = redis.pcall('HGETALL', description)
  for i = 1, #fields, 2 do filter[fields[i]] = fields[i + 1] end
  filter.data, filter.description, filter.ops = data, description, backends[filter.backend]
  return filter
end

local function checksumOf(f)
  local fields = { f.edition, f.bits, f.hashes, f.capacity, f.last or '', f.builtAt or '' }
  return redis.sha1hex(table.concat(fields, ' ', 1, 6))
end

local function isWhole(filter)
  return tonumber(filter.count) and filter.ops.hasChecksum(filter, checksumOf(filter))
end

-- Gives nothing if the filter is missing, damaged or has the wrong checksum.
local function open(data, description)
  local filter = describe(data, description)
  local readable, whole = pcall(isWhole, filter)
  if readable and whole then return filter end
end

-- Asking first means that a full Redis is not written to for a key that it already has.
local function addFrom(filter, firstArgument)
  local added = {}
  for i = firstArgument, #ARGV do
    if not filter.ops.has(filter, ARGV[i]) then
      filter.ops.add(filter, ARGV[i])
      table.insert(added, ARGV[i])
    end
  end
  if #added == 0 then return end
  filter.edition = redis.sha1hex(filter.edition .. table.concat(added, ' '))
  redis.call('HSET', filter.description, 'count', filter.count + #added, 'edition', filter.edition)
  filter.ops.setChecksum(filter, checksumOf(filter))
end

local function nowMs()
  local time = redis.call('TIME')
  return time[1] * 1000 + math.floor(time[2] / 1000)
end`;

/** Replies with nil unless there is a filter that lacks the key. */
export const LACKS = new Script<[stamp: string, last: string] | null>(`
-- ARGV: key
${PRELUDE}
local live = open(KEYS[1], KEYS[2])
if live and not live.ops.has(live, ARGV[1]) then return { live.stamp, live.last } end
return nil`);

export const ADD = new Script<null>(`
-- ARGV: keys
${PRELUDE}
for i = 1, 3, 2 do
  local filter = open(KEYS[i], KEYS[i + 1])
  if filter then addFrom(filter, 1) end
end
return nil`);

export const ADVANCE = new Script<0 | 1>(`
-- ARGV: the stamp that the filter must have, its next stamp, the keys logged between the two
${PRELUDE}
local live = open(KEYS[1], KEYS[2])
if not live or live.stamp ~= ARGV[1] then return 0 end
addFrom(live, 3)
redis.call('HSET', KEYS[2], 'stamp', ARGV[2])
return 1`);

type StatusReply = [
  stamp: string,
  backend: string,
  last: string,
  count: number,
  capacity: number,
  ageMs: number,
];

export const STATUS = new Script<StatusReply | null>(`
${PRELUDE}
local live = open(KEYS[1], KEYS[2])
if not live then return nil end
local ageMs = nowMs() - live.builtAt
return { live.stamp, live.backend, live.last, live.count + 0, live.capacity + 0, ageMs }`);

// The description of the filter being built is also the builder's lock: it holds a token and
// expires unless the builder keeps going.

export const CLAIM = new Script<0 | 1>(`#!lua
-- ARGV: token, lock ms, epoch
-- Without the first line, a full Redis would allow the writes that follow the DEL.
${PRELUDE}
if describe(KEYS[3], KEYS[4]).epoch == ARGV[3] then return 0 end
redis.call('DEL', KEYS[3], KEYS[4])
redis.call('HSET', KEYS[4], 'token', ARGV[1], 'epoch', ARGV[3], 'steps', 0)
return redis.call('PEXPIRE', KEYS[4], ARGV[2])`);

// Each build step is counted, because a Redis failover can lose the last few steps but keep the
// lock. The builder then sees a wrong count, and stops.
const BUILD_STEP = `${PRELUDE}
local build = describe(KEYS[3], KEYS[4])
if build.token ~= ARGV[1] or build.steps ~= ARGV[3] then return 0 end
redis.call('HINCRBY', KEYS[4], 'steps', 1)
redis.call('PEXPIRE', KEYS[3], ARGV[2])
redis.call('PEXPIRE', KEYS[4], ARGV[2])`;

export const RENEW = new Script<0 | 1>(`
-- ARGV: token, lock ms, steps so far
${BUILD_STEP}
return 1`);

export const CREATE = new Script<0 | 1>(`
-- ARGV: token, lock ms, steps so far, then the fields and values of the description
${BUILD_STEP}
redis.call('HSET', KEYS[4], 'count', 0, 'edition', ARGV[1], unpack(ARGV, 4))
local built = describe(KEYS[3], KEYS[4])
built.ops.create(built)
built.ops.setChecksum(built, checksumOf(built))
return redis.call('PEXPIRE', KEYS[3], ARGV[2])`);

export const FEED = new Script<0 | 1>(`
-- ARGV: token, lock ms, steps so far, keys
${BUILD_STEP}
local built = open(KEYS[3], KEYS[4])
if not built then return 0 end
addFrom(built, 4)
return 1`);

export const SWAP = new Script<0 | 1>(`
-- ARGV: token, lock ms, steps so far, the stamp, the last key that the build saw
${BUILD_STEP}
if not open(KEYS[3], KEYS[4]) then return 0 end
redis.call('HSET', KEYS[4], 'stamp', ARGV[4], 'last', ARGV[5], 'builtAt', nowMs())
local built = describe(KEYS[3], KEYS[4])
built.ops.setChecksum(built, checksumOf(built))
for i = 1, 2 do
  redis.call('RENAME', KEYS[i + 2], KEYS[i])
  redis.call('PERSIST', KEYS[i])
end
return 1`);

export const ABANDON = new Script<number>(`
-- ARGV: token
${PRELUDE}
if describe(KEYS[3], KEYS[4]).token ~= ARGV[1] then return 0 end
return redis.call('DEL', KEYS[3], KEYS[4])`);
