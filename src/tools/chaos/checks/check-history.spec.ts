import type { History, Read, Restore, Row, Write } from '../history.js';
import { checkHistory } from './check-history.js';

const LIMITS = { boundMs: 2000, readDeadlineMs: 1000, originMaxQps: 10, connections: 5 };

/** Every history starts with product 7 at version 1. Each request takes 10 ms. */
const at = (startMs: number, instance = 0) => ({
  instance,
  pid: 100 + instance,
  startMs,
  endMs: startMs + 10,
});
const row = (startMs: number, version: number, stock?: number): Row => {
  return { kind: 'row', id: '7', version, stock, startMs, endMs: startMs };
};
const read = (startMs: number, version: number | null, more?: Partial<Read>): Read => {
  const answer = { status: version === null ? 404 : 200, seen: [{ id: '7', version }] };
  return { kind: 'read', ids: ['7'], ...at(startMs, 1), ...answer, ...more };
};
const write = (startMs: number, version?: number, more?: Partial<Write>): Write => {
  return { kind: 'write', action: 'patch', id: '7', status: 200, version, ...at(startMs), ...more };
};
const sale = (key: string, version?: number, more?: Partial<Write>) => {
  const order = { key, quantity: 2, isRepeat: false };
  return write(100, version, { action: 'deduct', status: 201, order, ...more });
};
const UNKNOWN = { status: 503, problem: 'commit-unknown', hasRetryAfter: true };
const REFUSED = { status: 503, problem: 'database-unavailable', hasRetryAfter: true };
const DELETE = { action: 'delete', status: 204 } as const;

/** `last` is the row of product 7 at the end. */
function check(last: Row | undefined, parts: Partial<History>) {
  const none = { reads: [], writes: [], queries: [], faults: [], backlogs: [], restores: [] };
  const rows = [row(-9000, 1), ...(parts.rows ?? [])];
  const finalRows = last ? [last] : [];
  return checkHistory({ ...none, downtimes: [], stalls: [], ...parts, rows, finalRows }, LIMITS);
}
const broken = (version: number | undefined, parts: Partial<History>, stock?: number) =>
  check(version ? row(99_000, version, stock) : undefined, parts).map(({ promise }) => promise);

describe('old values', () => {
  const writes = [write(0, 2)];

  it('allows one up to the bound after the answer to the write, and no longer', () => {
    expect(broken(2, { writes, reads: [read(2010, 1)] })).toEqual([]);
    const late = read(2011, 1);
    expect(check(row(9000, 2), { writes, reads: [late] })).toMatchObject([
      { promise: 4, events: [writes[0], late] },
    ]);
  });

  it('allows one that is marked', () => {
    expect(broken(2, { writes, reads: [read(5000, 1, { detail: 'stale' })] })).toEqual([]);
  });

  it('allows none from the process that took the write', () => {
    expect(broken(2, { writes, reads: [read(11, 1, at(11))] })).toEqual([4]);
    expect(broken(2, { writes, reads: [read(11, 1, { ...at(11), pid: 999 })] })).toEqual([]);
  });

  it('does not hold a repeated order against the instance that only showed its receipt', () => {
    const repeat = sale('a', 2, { order: { key: 'a', quantity: 2, isRepeat: true } });
    expect(broken(2, { writes: [repeat], reads: [read(200, 1, at(200))] })).toEqual([]);
  });

  it('counts a write of unknown outcome only once a reader or MySQL has shown it', () => {
    const history = { writes: [write(0, undefined, UNKNOWN)], reads: [read(5000, 1)] };
    expect(broken(2, history)).toEqual([]);
    expect(broken(2, { ...history, reads: [read(100, 2), read(5000, 1)] })).toEqual([4]);
    expect(broken(2, { ...history, rows: [row(100, 2)] })).toEqual([3]);
  });

  it('finds a deleted product that is still served', () => {
    const deleted = [write(0, undefined, DELETE)];
    expect(broken(undefined, { writes: deleted, reads: [read(3000, 1)] })).toEqual([4]);
  });

  it('is not swayed by the instance having been frozen', () => {
    const downtimes = [{ instance: 1, startMs: 0, endMs: 6000 }];
    expect(broken(2, { writes, reads: [read(5000, 1)], downtimes })).toEqual([4]);
  });
});

describe('missing products', () => {
  it('finds a 404 for a product that exists, even in a marked batch', () => {
    expect(broken(1, { reads: [read(0, null)] })).toEqual([5]);
    expect(broken(1, { reads: [read(0, null, { status: 200, detail: 'stale' })] })).toEqual([5]);
  });

  it('allows it once a delete that may have happened was sent', () => {
    const reads = [read(500, null)];
    const deletion = (startMs: number, outcome: object) => [
      write(startMs, undefined, { ...DELETE, ...outcome }),
    ];
    expect(broken(undefined, { reads, writes: deletion(505, UNKNOWN) })).toEqual([]);
    expect(broken(undefined, { reads, writes: deletion(600, UNKNOWN) })).toEqual([5]);
    expect(broken(1, { reads, writes: deletion(0, REFUSED) })).toEqual([5]);
  });
});

describe('strong reads', () => {
  const writes = [write(0, 2)];
  const strong = (startMs: number, version: number | null, more?: Partial<Read>) =>
    read(startMs, version, { isStrong: true, ...more });

  it('allows no old value once the write has been answered, on any instance', () => {
    expect(broken(2, { writes, reads: [strong(10, 1)] })).toEqual([]);
    expect(broken(2, { writes, reads: [strong(11, 1)] })).toEqual([4]);
  });

  it('allows none once another reader has seen the write', () => {
    const unknown = [write(0, undefined, UNKNOWN)];
    expect(broken(2, { writes: unknown, reads: [read(100, 2), strong(111, 1)] })).toEqual([4]);
  });

  it('holds every item of a batch to it', () => {
    const seen = [
      { id: '8', version: null },
      { id: '7', version: 1 },
    ];
    expect(broken(2, { writes, reads: [strong(11, 1, { ids: ['8', '7'], seen })] })).toEqual([4]);
  });

  it('finds a product that is called missing just after it was created', () => {
    const created = [write(0, 1, { action: 'create', status: 201, id: '8' })];
    const missing = { ids: ['8'], seen: [{ id: '8', version: null }] };
    const promises = (reader: Read) =>
      broken(1, {
        writes: [...created, write(900, undefined, { ...DELETE, id: '8' })],
        reads: [reader],
      });
    expect(promises(read(11, null, missing))).toEqual([]);
    expect(promises(strong(11, null, missing))).toEqual([5]);
    expect(promises(strong(11, null, { ...missing, status: 200, detail: 'stale' }))).toEqual([]);
  });

  it('allows an old value that is marked', () => {
    expect(broken(2, { writes, reads: [strong(11, 1, { detail: 'stale' })] })).toEqual([]);
  });
});

describe('a restore of the database', () => {
  const BACK = 1_000_000;
  /** At 5 s. A row that goes back gets the version `BACK`. */
  const restored = (before: Row[], after: Row[]): Restore[] => [
    { kind: 'restore', startMs: 5000, endMs: 5100, before, after },
  ];
  const created = write(0, 1, { action: 'create', status: 201, sku: 'A', stock: 5 });

  it('allows a lost value up to the bound, or marked, and does not miss the lost write', () => {
    const lost = { writes: [write(0, 2)], restores: restored([row(5000, 2)], [row(5000, BACK)]) };
    const reads = [read(7100, 2), read(9000, 2, { detail: 'stale' }), read(9000, BACK)];
    expect(broken(BACK, { ...lost, reads })).toEqual([]);
    expect(broken(BACK, { ...lost, reads: [read(7101, 2)] })).toEqual([4]);
    expect(broken(BACK, { ...lost, reads: [read(5101, 2, { isStrong: true })] })).toEqual([4]);
  });

  it('wants a product gone whose creation was lost, and lets its SKU be taken again', () => {
    const again = { ...created, ...at(6000), id: '8' };
    const refused = write(6500, undefined, { ...DELETE, status: 404 });
    const writes = [created, again, refused, write(7000, undefined, { ...DELETE, id: '8' })];
    const lost = { writes, restores: restored([row(5000, 1, 5)], []) };
    expect(broken(undefined, { ...lost, reads: [read(5200, null), read(6000, 1)] })).toEqual([]);
    expect(broken(undefined, { ...lost, reads: [read(7101, 1)] })).toEqual([4]);
    expect(broken(undefined, { ...lost, reads: [read(4000, null)] })).toEqual([5]);
  });

  it('wants a product back whose deletion was lost', () => {
    const lost = {
      writes: [write(0, undefined, DELETE)],
      restores: restored([], [row(5000, BACK)]),
    };
    expect(
      broken(BACK, { ...lost, reads: [read(5200, BACK, at(5200)), read(7100, null)] }),
    ).toEqual([]);
    expect(broken(BACK, { ...lost, reads: [read(7101, null)] })).toEqual([5]);
  });

  it('checks the writes on each side against the table that they went into', () => {
    const writes = [created, sale('a', 2), sale('b', BACK + 1, at(6000))];
    const sold = (before: Row) => ({ writes, restores: restored([before], [row(5000, BACK, 5)]) });
    expect(broken(BACK + 1, sold(row(5000, 2, 3)), 3)).toEqual([]);
    expect(broken(BACK + 1, sold(row(5000, 2, 4)), 3)).toEqual([7]);
    expect(broken(BACK + 1, sold(row(5000, 2, 3)), 1)).toEqual([7]);
    expect(broken(BACK + 2, sold(row(5000, 2, 3)), 3)).toEqual([7]);
    expect(broken(BACK, sold(row(5000, 2, 3)), 3)).toEqual([7]);
    expect(broken(undefined, sold(row(5000, 2, 3)))).toEqual([7]);
  });

  it('lets an order whose receipt was lost be sold again, but only once', () => {
    const writes = [created, sale('a', 2), sale('a', BACK + 1, at(6000))];
    const restores = restored([row(5000, 2, 3)], [row(5000, BACK, 5)]);
    expect(broken(BACK + 1, { writes, restores }, 3)).toEqual([]);
    expect(broken(BACK + 2, { writes, restores }, 1)).toEqual([7, 7]);
  });

  it('lets a write that was on its way fall on either side', () => {
    const across = { startMs: 4900, endMs: 5200 };
    const early = {
      writes: [write(0, 2, across)],
      restores: restored([row(5000, 2)], [row(5000, BACK)]),
    };
    const late = { writes: early.writes, restores: restored([row(5000, 1)], [row(5000, 1)]) };
    expect(broken(BACK, early)).toEqual([]);
    expect(broken(2, late)).toEqual([]);
  });
});

describe('deadlines', () => {
  const reads = [read(0, 1, { endMs: 1300 })];

  it('excuses a slow read only if its own instance was down meanwhile', () => {
    expect(broken(1, { reads })).toEqual([6]);
    expect(broken(1, { reads, downtimes: [{ instance: 1, startMs: 9, endMs: 99 }] })).toEqual([]);
    expect(broken(1, { reads, downtimes: [{ instance: 0, startMs: 9, endMs: 99 }] })).toEqual([6]);
  });

  it("takes off the stalls of the checker and of the read's instance, each moment once", () => {
    const checker = { startMs: -500, endMs: 200 };
    const slowed = (instance: number, startMs: number) =>
      broken(1, { reads, stalls: [checker, { instance, startMs, endMs: startMs + 150 }] });
    expect(slowed(1, 500)).toEqual([]);
    expect(slowed(2, 500)).toEqual([6]);
    expect(slowed(1, 100)).toEqual([6]);
  });

  it.each([
    [{ status: 503, hasRetryAfter: true }, []],
    [{ status: 503 }, [6]],
    [{ status: 500 }, [6]],
    [{ status: 0 }, [6]],
    [{ status: 200 }, [6]],
  ])('judges a read with no product and %j', (answer, promises) => {
    expect(broken(1, { reads: [read(0, 1, { ...answer, seen: [] })] })).toEqual(promises);
  });

  it('allows a list to be empty, but never a 404', () => {
    const list = { ids: [], list: { sku: 'none' }, seen: [] };
    expect(broken(1, { reads: [read(0, 1, list)] })).toEqual([]);
    expect(broken(1, { reads: [read(0, null, list)] })).toEqual([6]);
  });
});

describe('the rate at MySQL', () => {
  const burst = (length: number) => Array.from({ length }, (_, n) => ({ atMs: 900 + 20 * n }));

  it('allows a tenth over the rate, wherever the second begins', () => {
    expect(broken(1, { queries: burst(11) })).toEqual([]);
    expect(broken(1, { queries: burst(12) })).toEqual([1]);
  });

  it('allows one more for each connection, only just after a backlog', () => {
    const backlogs = [{ startMs: 0, endMs: 890 }];
    expect(broken(1, { queries: burst(16), backlogs })).toEqual([]);
    expect(broken(1, { queries: burst(17), backlogs })).toEqual([1]);
    expect(broken(1, { queries: burst(12), backlogs: [{ startMs: 0, endMs: 1 }] })).toEqual([1]);
  });
});

describe('what MySQL decides', () => {
  const created = write(0, 1, { action: 'create', status: 201, sku: 'A', stock: 5 });

  it('finds two winners of one version, of one ETag and of one SKU', () => {
    expect(broken(2, { writes: [write(0, 2), write(5, 2)] })).toEqual([7]);
    expect(broken(3, { writes: [write(0, 2), write(5, 3, { basedOn: 1 })] })).toEqual([7]);
    const twins = [created, { ...created, id: '8' }, write(9, undefined, { ...DELETE, id: '8' })];
    expect(broken(1, { writes: twins }, 5)).toEqual([7]);
  });

  it('finds a write that was acknowledged and lost, or refused and applied', () => {
    expect(broken(1, { writes: [write(0, 2)] })).toEqual([7]);
    expect(broken(1, { writes: [write(0, undefined, DELETE)] })).toEqual([7]);
    expect(broken(undefined, {})).toEqual([7]);
    expect(broken(2, { writes: [write(0, undefined, REFUSED)] })).toEqual([7]);
  });

  it('lets an order of unknown outcome go either way, but only once', () => {
    const writes = [created, sale('a', undefined, UNKNOWN), sale('a', undefined, UNKNOWN)];
    expect(broken(1, { writes }, 5)).toEqual([]);
    expect(broken(2, { writes }, 3)).toEqual([]);
    expect(broken(3, { writes }, 1)).toEqual([7, 7]);
  });

  it('wants the first answer again for a repeated order', () => {
    expect(broken(2, { writes: [created, sale('a', 2), sale('a', 2)] }, 3)).toEqual([]);
    const violations = check(row(9000, 3, 1), { writes: [created, sale('a', 2), sale('a', 3)] });
    expect(violations[0]?.claim).toBe('Order a got two different answers.');
  });

  it('finds overselling, and a buyer turned away from stock that is there', () => {
    const three = [sale('a', 2), sale('b', 3), sale('c', 4)];
    expect(broken(4, { writes: [created, ...three] }, 0)).toEqual([7]);
    const soldOut = sale('c', undefined, { status: 409, problem: 'insufficient-stock' });
    expect(broken(3, { writes: [created, ...three.slice(0, 2), soldOut] }, 1)).toEqual([]);
    expect(broken(1, { writes: [created, soldOut] }, 5)).toEqual([7]);
  });
});
