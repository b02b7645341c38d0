import { getHeapStatistics } from 'node:v8';

export interface MemoryOptions {
  /**
   * The memory that all caches of this process may take together. Default: an eighth of the heap's
   * limit, and at most 256 MiB. If several apps in one process set it, the lowest value counts.
   */
  localTotalBytes?: number;
}

/** The app needs most of the heap, and evicted copies stay in it until they are collected. */
const DEFAULT_BUDGET = Math.min(getHeapStatistics().heap_size_limit / 8, 256 * 2 ** 20);
/** What a shelf uses for one item, besides the characters of its key and its value. */
const ITEM_BYTES = 140;

/** There is one heap, so there is one budget, however many Nest apps the process runs. */
const budget = {
  limit: DEFAULT_BUDGET,
  used: 0,
  /** Counts the items that were stored. It is the clock by which items grow old. */
  turn: 0,
  /** The shelves that hold something. */
  shelves: new Set<Shelf<unknown>>(),
  apps: new Set<Memory>(),
};

/** One app's part in the budget. Whatever a cache remembers by key lies on one of these shelves. */
export class Memory {
  private readonly shelves: Shelf<unknown>[] = [];

  constructor(readonly limit?: number) {
    if (limit === undefined) return;
    budget.apps.add(this);
    Memory.applyLimits();
  }

  shelf<Value>({ maxBytes = Infinity, maxItems = Infinity }): Shelf<Value> {
    const shelf = new Shelf<Value>(maxBytes, maxItems);
    this.shelves.push(shelf);
    return shelf;
  }

  release(): void {
    for (const shelf of this.shelves) while (shelf.size > 0) shelf.evict();
    budget.apps.delete(this);
    Memory.applyLimits();
  }

  private static applyLimits(): void {
    const limits = [...budget.apps].map(({ limit }) => limit!);
    budget.limit = limits.length > 0 ? Math.min(...limits) : DEFAULT_BUDGET;
    makeRoom();
  }
}

/** V8 takes one byte for each character, or two for each if any of them is beyond Latin-1. */
export function bytesOf(text: string): number {
  return /[\u0100-\uffff]/.test(text) ? 2 * text.length : text.length;
}

/**
 * Evicts from the shelf that wastes most, until the budget holds. By age alone, a scan of one cache
 * would empty all the others. By size alone, caches that nobody reads would keep their share.
 */
function makeRoom(): void {
  while (budget.used > budget.limit) {
    let worst: Shelf<unknown> | undefined;
    for (const shelf of budget.shelves) if (!worst || shelf.waste > worst.waste) worst = shelf;
    // One large value may displace thousands of small ones. Do not search again for each of them.
    const enough = worst!.waste / 2;
    do worst!.evict();
    while (budget.used > budget.limit && worst!.waste > enough);
  }
}

interface Item<Value> {
  key: string;
  value: Value;
  bytes: number;
  usedInTurn: number;
  older: Item<Value> | undefined;
  newer: Item<Value> | undefined;
}

/**
 * A map that evicts its least recently used items. `lru-cache` would not do: its arrays never
 * shrink, so each of hundreds of caches would keep the memory that it needed at its largest.
 */
export class Shelf<Value> {
  bytes = 0;
  private readonly items = new Map<string, Item<Value>>();
  private oldest: Item<Value> | undefined;
  private newest: Item<Value> | undefined;

  constructor(
    private readonly maxBytes: number,
    private readonly maxItems: number,
  ) {}

  get size(): number {
    return this.items.size;
  }

  /** The shelf's size, times how long its oldest item has not been used. */
  get waste(): number {
    return this.oldest ? this.bytes * (budget.turn - this.oldest.usedInTurn) : 0;
  }

  /** The most recently used come first. */
  *keys(): Generator<string> {
    for (let item = this.newest; item; item = item.older) yield item.key;
  }

  get(key: string): Value | undefined {
    const item = this.items.get(key);
    if (!item) return undefined;
    item.usedInTurn = budget.turn;
    if (item !== this.newest) {
      this.unlink(item);
      this.append(item);
    }
    return item.value;
  }

  /** Like `get`, without counting as a use. */
  peek(key: string): Value | undefined {
    return this.items.get(key)?.value;
  }

  /** A value that could never fit is not stored, and evicts nothing but the key's old value. */
  set(key: string, value: Value, valueBytes = 0): void {
    this.delete(key);
    const bytes = ITEM_BYTES + bytesOf(key) + valueBytes;
    if (bytes > Math.min(this.maxBytes, budget.limit)) return;
    const usedInTurn = ++budget.turn;
    const item = { key, value, bytes, usedInTurn, older: undefined, newer: undefined };
    this.items.set(key, item);
    this.append(item);
    this.count(bytes);
    while (this.bytes > this.maxBytes || this.size > this.maxItems) this.evict();
    makeRoom();
  }

  delete(key: string): void {
    const item = this.items.get(key);
    if (!item) return;
    this.items.delete(key);
    this.unlink(item);
    this.count(-item.bytes);
  }

  evict(): void {
    if (this.oldest) this.delete(this.oldest.key);
  }

  private count(bytes: number): void {
    this.bytes += bytes;
    budget.used += bytes;
    if (this.size > 0) budget.shelves.add(this);
    else budget.shelves.delete(this);
  }

  private append(item: Item<Value>): void {
    item.older = this.newest;
    item.newer = undefined;
    if (this.newest) this.newest.newer = item;
    else this.oldest = item;
    this.newest = item;
  }

  private unlink({ older, newer }: Item<Value>): void {
    if (older) older.newer = newer;
    else this.oldest = newer;
    if (newer) newer.older = older;
    else this.newest = older;
  }
}
