// What users and other programs do to the shop, as plain data that a seed repeats.
import fc from 'fast-check';

export const HOT_IDS = [1, 2, 3, 4, 5, 6];
export const SHELVES = [1, 2];
/** The ways to cache. The last three are routes, which only a request can reach. */
export const WAYS = [
  'method',
  'nested',
  'getOrLoad',
  'loadOne',
  'batch',
  'handlerRoute',
  'loaderRoute',
  'sharedRoute',
];
const LENGTH_MS = 3000;

const oneOf = (...values) => fc.constantFrom(...values);
const step = (kind, fields = {}) =>
  fc.record({ atMs: fc.nat(LENGTH_MS), kind: fc.constant(kind), ...fields });

const instance = oneOf(0, 1);
const writer = oneOf(0, 1, 'another program');
const id = oneOf(...HOT_IDS);
/** `null` deletes the row. */
const shelf = oneOf(...SHELVES, ...SHELVES, null);
const reader = { instance, way: oneOf(...WAYS), isStrong: fc.boolean() };
const subject = fc.oneof(
  fc.record({ by: oneOf('id'), value: id }),
  fc.record({ by: oneOf('shelf'), value: oneOf(...SHELVES) }),
);

const read = step('read', {
  ...reader,
  subject,
  waitMs: oneOf(0, 0, 0, 100),
  callers: oneOf(1, 5),
});
const slowRead = step('read', { ...reader, subject, waitMs: oneOf(1500), callers: oneOf(1, 5) });
const write = step('write', { ...reader, writer, id, shelf });
const transaction = step('transaction', {
  instance,
  id,
  shelf,
  way: oneOf('method', 'nested', 'getOrLoad'),
  otherId: id,
  logsFirst: fc.boolean(),
  holdMs: oneOf(0, 50, 400),
  commits: fc.boolean(),
});
const burst = step('burst', { ...reader, keys: oneOf(50, 400) });
const fullPool = step('fullPool', { instance, seconds: oneOf(0.3, 1.2, 2.5) });
const bulkImport = step('import', { writer, rows: oneOf(100, 3000) });
const migration = step('migration', {
  writer,
  change: oneOf('renameColumn', 'addColumn', 'replaceTriggers', 'recreateTables'),
});

const some = (arbitrary, minLength, maxLength) =>
  fc.array(arbitrary, { minLength, maxLength, size: 'max' });

/** Each step starts at its time, whether or not the earlier ones have ended. */
export const anyWorkload = fc
  .tuple(
    some(read, 80, 120),
    some(slowRead, 2, 6),
    some(write, 10, 30),
    some(transaction, 3, 8),
    some(burst, 1, 2),
    some(fullPool, 1, 2),
    some(bulkImport, 1, 2),
    some(migration, 1, 4),
  )
  .map((lists) => lists.flat().toSorted((a, b) => a.atMs - b.atMs));
