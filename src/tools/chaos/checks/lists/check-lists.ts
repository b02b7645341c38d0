import { isList, type ListRead, type Violation } from '../../history.js';
import { compare, END, meets, type Place, placeOf, placeOfCursor, START } from './list-rules.js';
import { ProductStates, type Seen } from './product-states.js';

/**
 * Promise 4, for pages and lookups by SKU. An unmarked list holds every product that belonged in its
 * range throughout the read's window. Any list is in order, by the values that it shows.
 *
 * `checkFreshness` has shown that each item is a version from that window. So an item that meets the
 * filter did belong at some moment of it.
 */
export function checkLists(history: Seen, boundMs: number): Violation[] {
  const states = new ProductStates(history, boundMs);
  return history.reads
    .filter(isList)
    .filter(({ status }) => status === 200)
    .flatMap((read) => [
      ...wrongItems(read),
      ...wrongOrder(read),
      ...(read.detail === 'stale' ? [] : missing(read, states)),
    ]);
}

/** No mark excuses these. */
function* wrongItems(read: ListRead): Generator<Violation> {
  const ids = new Set<string>();
  for (const { id, listing } of read.seen) {
    if (ids.has(id)) yield broken(read, `held product ${id} twice`);
    if (!meets(listing!, read.list))
      yield broken(read, `held product ${id}, which does not meet its filter`);
    ids.add(id);
  }
}

/** No mark excuses this either. */
function* wrongOrder(read: ListRead): Generator<Violation> {
  const { from, to } = rangeOf(read);
  let last = from;
  for (const { id, listing } of read.seen) {
    const place = placeOf(read.list, id, listing!);
    if (compare(place, last) <= 0 || compare(place, to) > 0) {
      return yield broken(read, `held product ${id} out of order, or outside its range`);
    }
    last = place;
  }
}

function* missing(read: ListRead, states: ProductStates): Generator<Violation> {
  const { from, to } = rangeOf(read);
  const held = new Set(read.seen.map(({ id }) => id));

  for (const id of states.candidatesFor(read.list)) {
    const possible = held.has(id) ? undefined : states.during(read, id);
    if (!possible || possible.mayBeAbsent) continue;
    const belonged = possible.listings.every((listing) => {
      const place = placeOf(read.list, id, listing);
      return meets(listing, read.list) && compare(from, place) < 0 && compare(place, to) <= 0;
    });
    if (belonged) yield broken(read, `lacked product ${id}, which belonged there`, possible.since);
  }
}

/** A page covers the places after `from`, up to and including `to`. */
function rangeOf({ list, next }: ListRead): { from: Place; to: Place } {
  return {
    from: list.after === undefined ? START : placeOfCursor(list, list.after),
    to: next ? placeOfCursor(list, next) : END,
  };
}

function broken(read: ListRead, flaw: string, ...causes: Violation['events']): Violation {
  const kind = read.list.sku === undefined ? 'page' : 'lookup by SKU';
  const claim = `A ${read.isStrong ? 'strong ' : ''}${kind} ${flaw}.`;
  return { promise: 4, claim, events: [...causes, read] };
}
