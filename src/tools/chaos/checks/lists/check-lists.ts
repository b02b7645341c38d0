import { isList, type ListRead, type Violation } from '../../history.js';
import { compare, END, meets, type Place, placeOf, placeOfId, START } from './list-rules.js';
import { ProductStates, type Seen } from './product-states.js';

/**
 * Promise 4, for pages and lookups by SKU. An unmarked list holds every product that belonged in its
 * range throughout the read's window, and in an order that MySQL may have given within that window.
 *
 * `checkFreshness` has shown that each item is a version from that window. So an item that meets the
 * filter did belong at some moment of it.
 */
export function checkLists(history: Seen, boundMs: number): Violation[] {
  const states = new ProductStates(history, boundMs);
  return history.reads
    .filter(isList)
    .filter(({ status }) => status === 200)
    .flatMap((read) => {
      const flaws = [...wrongItems(read)];
      if (read.detail !== 'stale')
        flaws.push(...wrongOrder(read, states), ...missing(read, states));
      return flaws;
    });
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

/** Gives each item the earliest place that it may have had after the item before it. */
function* wrongOrder(read: ListRead, states: ProductStates): Generator<Violation> {
  let last = startOf(read, states)?.at(0) ?? START;
  const end = endOf(read) ?? END;
  for (const [index, places] of placesOfItems(read, states).entries()) {
    const place = places.find((one) => compare(one, last) > 0 && compare(one, end) <= 0);
    if (place) last = place;
    else
      return yield broken(
        read,
        `held product ${read.seen[index]!.id} out of order, or outside its range`,
      );
  }
}

function* missing(read: ListRead, states: ProductStates): Generator<Violation> {
  // The part of the order that the page covers for certain. Where a cursor's place is not known,
  // the page still covers all that lies between its items.
  const items = placesOfItems(read, states);
  const from =
    startOf(read, states)?.at(-1) ?? sorted(items.map((all) => all.at(-1)!)).at(0) ?? END;
  const to = endOf(read) ?? sorted(items.map((all) => all[0]!)).at(-1) ?? START;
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

/** The places that the page's `after` may stand for, earliest first. Nothing if they are not known. */
function startOf(read: ListRead, states: ProductStates): Place[] | undefined {
  const { list, follows } = read;
  if (list.after === undefined) return [START];
  if (isById(read)) return [placeOfId(list.after)];
  // A price cursor is opaque. It stands for the last item of the page before, if none was dropped.
  if (!follows || !isList(follows) || follows.detail === 'stale') return undefined;
  return follows.seen.length === follows.list.limit
    ? placesOfItems(follows, states).at(-1)
    : undefined;
}

function endOf(read: ListRead): Place | undefined {
  if (!read.next) return END;
  return isById(read) ? placeOfId(read.next) : undefined;
}

/** For each item, the places that it may have had within the read's window, earliest first. */
function placesOfItems(read: ListRead, states: ProductStates): Place[][] {
  return read.seen.map(({ id, listing }) => {
    const listings = states.during(read, id)?.listings ?? [listing!];
    return sorted(listings.map((one) => placeOf(read.list, id, one)));
  });
}

function isById({ list: { sort = 'id' } }: ListRead): boolean {
  return sort === 'id';
}

function sorted(places: Place[]): Place[] {
  return places.toSorted(compare);
}

function broken(read: ListRead, flaw: string, ...causes: Violation['events']): Violation {
  const kind = read.list.sku === undefined ? 'page' : 'lookup by SKU';
  const claim = `A ${read.isStrong ? 'strong ' : ''}${kind} ${flaw}.`;
  return { promise: 4, claim, events: [...causes, read] };
}
