import {
  type History,
  type Listing,
  type ListQuery,
  type ListRead,
  outcomeOf,
  type Restore,
  type Row,
  type Span,
  type Write,
  groupBy,
} from '../../history.js';
import { absencesOf, touchesAny, windowOf, writesByProcess } from '../freshness.js';
import { effectsOf } from '../restores.js';
import { DELETED, type Timeline, timelineOf } from '../timeline.js';
import { alters, meets } from './list-rules.js';

export type Seen = Pick<History, 'reads' | 'writes' | 'rows' | 'restores'>;

/** One version of a product. It did not exist before `event` began, unless a doubtful patch made it. */
interface State {
  id: string;
  version: number;
  listing: Listing;
  event: Write | Row | Restore;
}

/** All that a product may have been, at some moment of a read's window. */
export interface Possible {
  listings: Listing[];
  mayBeAbsent: boolean;
  /** What showed the oldest of the listings. */
  since: State['event'];
}

/** What each product was and when, as far as the answers to writes and MySQL itself have shown. */
export class ProductStates {
  /** Each product's, oldest first. */
  private readonly states: Map<string, State[]>;
  private readonly timeline: Timeline;
  private readonly absences: Map<string, Span[]>;
  private readonly ownWrites: Map<string, Write[]>;
  /** Patches that may have been applied, at any time after they were sent. */
  private readonly doubtful: Map<string, Write[]>;
  private readonly byCategory: Map<string, State[]>;
  private readonly bySku: Map<string, State[]>;

  constructor(
    history: Seen,
    private readonly boundMs: number,
  ) {
    const { writes, restores } = history;
    const states = statesOf(history);
    this.states = groupBy(states, ({ id }) => id);
    this.byCategory = groupBy(states, ({ listing }) => listing.category ?? undefined);
    this.bySku = groupBy(states, ({ listing }) => listing.sku.toLowerCase());
    this.timeline = timelineOf(history);
    this.absences = groupBy(absencesOf(writes, restores), ({ id }) => id);
    this.ownWrites = groupBy([...writesByProcess(writes).values()].flat(), ({ id }) => id);
    const doubtful = writes.filter((write) => write.changes && outcomeOf(write) === 'unknown');
    this.doubtful = groupBy(doubtful, ({ id }) => id);
  }

  /** The products that may ever have been on this list. */
  candidatesFor({ sku, category }: ListQuery): Iterable<string> {
    if (sku === undefined && category === undefined) return this.states.keys();
    const states = sku ? this.bySku.get(sku.toLowerCase()) : this.byCategory.get(category!);
    return new Set(states?.map(({ id }) => id));
  }

  /** Nothing, if the product was gone by then or too little is known of it. */
  during(read: ListRead, id: string): Possible | undefined {
    const window = windowOf(read, this.boundMs);
    const proven = Math.max(
      this.timeline.before(id, window.startMs)?.version ?? 0,
      this.ownVersion(read, id),
    );
    const states = this.states.get(id) ?? [];
    // A version that is not among the states came from a sale, or from a doubtful patch.
    const oldest = states.findLast(({ version }) => version <= Math.max(proven, 1));
    if (!oldest || proven === DELETED) return undefined;

    const hadBegun = ({ startMs }: Span): boolean => startMs < window.endMs;
    const later = states.filter(
      ({ version, event }) => version > oldest.version && hadBegun(event),
    );
    let listings = [oldest, ...later].map(({ listing }) => listing);
    for (const { changes } of this.doubtful.get(id)?.filter(hadBegun) ?? []) {
      listings = distinct([...listings, ...listings.map((one) => ({ ...one, ...changes }))]);
    }
    const mayBeAbsent = proven === 0 || touchesAny(window, this.absences.get(id));
    return { listings, mayBeAbsent, since: oldest.event };
  }

  /**
   * The last version with which the read's own process had changed this list, or 0.
   *
   * Its other writes prove nothing. If it renames a product that another instance has just moved,
   * it still has the bound to learn of the move.
   */
  private ownVersion({ pid, startMs, list }: ListRead, id: string): number {
    const changedList = ({ action, version, listing }: Write): boolean => {
      if (!listing) return false;
      if (action === 'create') return meets(listing, list);
      const before = this.states.get(id)!.find((state) => state.version === version! - 1);
      return before !== undefined && alters(list, before.listing, listing);
    };
    const own = this.ownWrites.get(id)?.filter((w) => w.pid === pid && w.endMs < startMs) ?? [];
    return Math.max(0, ...own.filter(changedList).map(({ version }) => version!));
  }
}

/** By version. Each version is there once, with the first event that showed it. */
function statesOf({ writes, rows, restores }: Seen): State[] {
  const shown = [
    ...[...writes, ...rows].map((event) => ({ product: event, event })),
    ...restores.flatMap((event) => effectsOf(event).putBack.map((product) => ({ product, event }))),
  ];
  const states = shown
    .flatMap(({ product: { id, version, listing }, event }): State[] =>
      listing ? [{ id: id!, version: version!, listing, event }] : [],
    )
    .sort((a, b) => a.version - b.version || a.event.startMs - b.event.startMs);
  return [...groupBy(states, ({ id, version }) => `${id} ${version}`).values()].map(
    ([first]) => first!,
  );
}

function distinct(listings: Listing[]): Listing[] {
  return [...new Map(listings.map((listing) => [JSON.stringify(listing), listing])).values()];
}
