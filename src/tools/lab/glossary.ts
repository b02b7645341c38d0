import type { Defence } from '../../lib/support/defences.js';

/** A name as it stands inside a sentence, and what it means. */
export type Entry = readonly [name: string, meaning: string];

const DEFENCES: Record<Defence, Entry> = {
  cache: ['the cache', 'Redis keeps a copy of each product that was read, until its TTL ends.'],
  invalidation: [
    'the delete after a write',
    'Once a write has committed, the product’s copies are deleted, so the next read loads it again.',
  ],
  cacheAbsent: [
    'absent markers',
    'When MySQL has no such product, the cache remembers that for a short time.',
  ],
  bloomFilter: [
    'the Bloom filter',
    'A compact summary of all the ids that exist. If it rules an id out, MySQL is not asked.',
  ],
  singleFlight: [
    'single flight',
    'Readers on one instance that miss the same product wait for one shared query.',
  ],
  lease: [
    'the lease',
    'A token in Redis that lets one instance load a product. The others wait for its result.',
  ],
  leaseCheck: [
    'the lease check',
    'A load takes a token in Redis, and a write deletes that token. A load that has lost its token may not store its result.',
  ],
  outbox: [
    'the outbox',
    'A write saves a note of what it changed, in the same transaction. Any instance can then finish the delete, and adds the note to the log: a list of recent writes in MySQL.',
  ],
  logCheck: [
    'the log check',
    'Each instance follows a list of recent writes in MySQL, the log. It does not serve a copy that was loaded before a write to the same product.',
  ],
  heartbeat: [
    'the heartbeat',
    'Each instance reads the log five times a second. If it cannot, it stops trusting its copies.',
  ],
  dependencies: [
    'dependencies',
    'A cached page says which rows it depends on, such as “the products in bags”. A write says which category its row left and which it entered. Where the two meet, the page is loaded again.',
  ],
  jitter: [
    'jitter',
    'Each copy’s TTL gets a random extra, so copies that were loaded together expire at different times.',
  ],
  localCache: [
    'the local cache',
    'Each instance keeps copies in its own memory too, and can serve them without Redis.',
  ],
  gate: [
    'the gate',
    'A limit on how many queries reads may send to MySQL, at once and per second. The rest wait briefly.',
  ],
  batching: ['batching', 'Misses that wait together are loaded with one query.'],
  serveStale: [
    'the stale fallback',
    'When a product cannot be loaded, its last copy is served, marked stale, in place of an error.',
  ],
  hotKeys: ['hot-key refresh', 'The most read products are loaded again before they expire.'],
  lock: ['the lock', 'Writers of one product take turns, by a lock in Redis.'],
  throttle: ['the throttle', 'A limit on the requests of one client in a stretch of time.'],
};

/** What the drills show at work: the defences that have a switch, and some that need none. */
export const REMEDIES = {
  ...DEFENCES,
  logicalExpiry: [
    'logical expiry',
    'While an expired copy is loaded again, readers get it at once, marked stale.',
  ],
  doubleDelete: [
    'the delayed double delete',
    'The copy is deleted again shortly after the write, which removes an old value stored meanwhile.',
  ],
  strongRead: [
    'strong reads',
    'The client sends Cache-Control: no-cache. The instance then asks MySQL for the latest writes before it uses its copy.',
  ],
  deduction: [
    'the conditional deduction',
    'The stock is checked and lowered under a row lock, so MySQL decides each sale.',
  ],
  tokenBucket: [
    'the token bucket',
    'Each request spends a token, and tokens come back at a steady rate, never all at once.',
  ],
  slidingWindow: [
    'the sliding window',
    'The throttle counts the requests of the last few seconds, whenever it is asked.',
  ],
  everyDefence: ['every defence', 'All of the following together, as the service runs by default.'],
} as const satisfies Record<string, Entry>;

export type Remedy = keyof typeof REMEDIES;

/** The other words of the report that a newcomer may not know. */
export const TERMS: Entry[] = [
  ['instance', 'One process of the product service. All instances share one MySQL and one Redis.'],
  [
    'miss, load',
    'A read that finds no copy is a miss. The query that it sends to MySQL is a load.',
  ],
  ['TTL', 'Time to live: how long a copy, also called an entry, is kept before it expires.'],
  [
    'staleness bound',
    'How long after a write the old value may still be served without a warning. It is 2 s, unless a drill says otherwise.',
  ],
  ['marked', 'An answer that warns, in its Cache-Status header, that it may be old.'],
  ['p99', 'The time within which 99 of 100 requests were answered.'],
  ['proxy', 'A relay between an instance and a server, where the lab holds back or cuts traffic.'],
  DEFENCES.hotKeys,
  ['the auditor', 'It compares a few copies with MySQL each second, and removes the wrong ones.'],
  ['the binlog follower', 'It finds writes in MySQL’s own record of changes, plain SQL included.'],
];
