/** The checker's one clock: monotonic, and comparable with the times in MySQL's log. */
export function now(): number {
  return performance.timeOrigin + performance.now();
}

export interface Span {
  startMs: number;
  endMs: number;
}

/** A request, from just before it was sent until its answer had been read. */
export interface Exchange extends Span {
  instance: number;
  /** An instance that was restarted is not the process that took a write. */
  pid: number | undefined;
  /** 0 when no answer came. */
  status: number;
  /** The last part of an error's `type`. */
  problem?: string;
  hasRetryAfter?: boolean;
}

/** The columns that decide on which lists a product is, and where. */
export interface Listing {
  sku: string;
  category: string | null;
  status: string;
  price: string;
}

export const LISTED_COLUMNS = ['sku', 'category', 'status', 'price'] as const;

export function listingOf({ sku, category, status, price }: Listing): Listing {
  return { sku, category, status, price };
}

/** A page, or with `sku` a lookup, as its query string asks for it. */
export type ListQuery = {
  sku?: string;
  category?: string;
  status?: string;
  sort?: 'id' | 'price' | '-price';
  after?: string;
  limit?: number;
};

/** Every write raises the version, and ids are never used again. `null` is "no such product". */
export interface Sighting {
  id: string;
  version: number | null;
  /** Kept for rows, and for the items of a list. */
  listing?: Listing;
}

export interface Read extends Exchange {
  kind: 'read';
  /** Empty for a list. */
  ids: string[];
  /** Sent with `Cache-Control: no-cache`, so its staleness bound is zero. */
  isStrong?: boolean;
  /** From `Cache-Status`. `stale` is the mark. */
  detail?: string;
  seen: Sighting[];
  list?: ListQuery;
  next?: string | null;
  /** Who answered for a list's ids, by `Cache-Status`. `detail` covers its products too. */
  idsFrom?: string;
}

export type ListRead = Read & { list: ListQuery };

export function isList(read: Read): read is ListRead {
  return read.list !== undefined;
}

export interface Write extends Exchange {
  kind: 'write';
  action: 'create' | 'patch' | 'delete' | 'deduct';
  /** A create has none until it has succeeded. */
  id?: string;
  sku?: string;
  /** The listed columns that a patch sets. */
  changes?: Partial<Listing>;
  /** The version whose ETag went in `If-Match`. */
  basedOn?: number;
  /** A deduction's `Idempotency-Key`, and whether it had been sent before. */
  order?: { key: string; quantity: number; isRepeat: boolean };
  /** As the answer gave them. */
  version?: number;
  stock?: number;
  listing?: Listing;
}

/** What the checker read from MySQL itself. */
export interface Row extends Sighting, Span {
  kind: 'row';
  stock?: number;
}

export function rowOf(columns: Record<string, unknown>, span: Span): Row {
  return {
    kind: 'row',
    id: String(columns.id),
    version: Number(columns.version),
    stock: Number(columns.stock),
    listing: listingOf(columns as unknown as Listing),
    ...span,
  };
}

/** MySQL went back to a backup. From `startMs`, no write could reach the table that it replaced. */
export interface Restore extends Span {
  kind: 'restore';
  /** The whole table. A row that differs between the two has a higher version afterwards. */
  before: Row[];
  after: Row[];
}

export interface Fault extends Span {
  kind: 'fault';
  name: string;
  /** The instance that it struck, if it is a fault that singles one out. */
  instance?: number;
  /** A race can fail to come about, on a slow machine or beside another fault. */
  struck: boolean;
}

export interface Queries extends Span {
  kind: 'queries';
  count: number;
}

export type Event = Read | Write | Row | Restore | Fault | Queries;

export interface History {
  reads: Read[];
  writes: Write[];
  rows: Row[];
  /** The whole table, once every request had ended. */
  finalRows: Row[];
  /** When MySQL received each product query outside a write, oldest first. */
  queries: { atMs: number; kind?: string }[];
  faults: Fault[];
  /** Oldest first. */
  restores: Restore[];
  /** When an instance was frozen, dead or starting. */
  downtimes: (Span & { instance: number })[];
  /** When queries were kept from MySQL, to reach it together at the end. */
  backlogs: Span[];
  /** When an instance waited for a core or, without `instance`, the checker's event loop was late. */
  stalls: (Span & { instance?: number })[];
}

export interface Violation {
  promise: 1 | 3 | 4 | 5 | 6 | 7;
  claim: string;
  /** The few events that show it. */
  events: Event[];
}

/** Any answer but `commit-unknown` and a 500 says for certain whether the write was applied. */
export function outcomeOf({ status, problem }: Write): 'committed' | 'refused' | 'unknown' {
  if (status >= 200 && status < 300) return 'committed';
  return status === 0 || status === 500 || problem === 'commit-unknown' ? 'unknown' : 'refused';
}

export function overlapMs(a: Span, b: Span): number {
  return Math.max(0, Math.min(a.endMs, b.endMs) - Math.max(a.startMs, b.startMs));
}

/** `Map.groupBy`, which Node 20 lacks. Items without a key are left out. */
export function groupBy<T>(items: T[], keyOf: (item: T) => string | undefined): Map<string, T[]> {
  const groups = new Map<string, T[]>();
  for (const item of items) {
    const key = keyOf(item);
    if (key === undefined) continue;
    const group = groups.get(key) ?? [];
    group.push(item);
    groups.set(key, group);
  }
  return groups;
}
