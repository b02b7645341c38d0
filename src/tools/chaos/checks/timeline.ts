import {
  type History,
  outcomeOf,
  type Read,
  type Restore,
  type Row,
  type Sighting,
  type Write,
} from '../history.js';
import { effectsOf, undoing } from './restores.js';

/** The version of a product that has been deleted: later than any other. */
export const DELETED = Infinity;

/** By the time that `event` ended, MySQL had committed this version. */
export interface Proof {
  version: number;
  event: Read | Write | Row | Restore;
}

/** What is known for certain about each product, and since when. */
export class Timeline {
  /** For each product, rising in both time and version. */
  private readonly proofs = new Map<string, Proof[]>();

  add(id: string, proof: Proof): void {
    const known = this.proofs.get(id) ?? [];
    if (proof.version > (known.at(-1)?.version ?? 0)) known.push(proof);
    this.proofs.set(id, known);
  }

  /** The highest version that was proven before a time. */
  before(id: string, timeMs: number): Proof | undefined {
    const known = this.proofs.get(id) ?? [];
    let [low, high] = [0, known.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (known[middle]!.event.endMs < timeMs) low = middle + 1;
      else high = middle;
    }
    return known[low - 1];
  }

  ids(): string[] {
    return [...this.proofs.keys()];
  }
}

/**
 * A write whose outcome is unknown proves nothing by itself. Once any read has shown its version,
 * or the checker has found it in MySQL, it counts like any other.
 *
 * A restore counts as a write of every product that it changed. A delete that it undid proves
 * nothing, since `DELETED` is for good.
 */
export function timelineOf(
  events: Partial<Pick<History, 'reads' | 'writes' | 'rows' | 'restores'>>,
): Timeline {
  const { reads = [], writes = [], rows = [], restores = [] } = events;
  const timeline = new Timeline();
  const all = [...reads, ...writes, ...rows, ...restores].sort((a, b) => a.endMs - b.endMs);
  for (const event of all) {
    if (event.kind === 'write' && event.action === 'delete' && undoing(event, restores)) continue;
    for (const { id, version } of shownBy(event)) {
      if (version !== null) timeline.add(id, { version, event });
    }
  }
  return timeline;
}

function shownBy(event: Proof['event']): Sighting[] {
  switch (event.kind) {
    case 'read':
      return event.seen;
    case 'row':
      return [event];
    case 'restore': {
      const { putBack, removed } = effectsOf(event);
      return [...putBack, ...removed.map((id) => ({ id, version: DELETED }))];
    }
    case 'write': {
      const isCommitted = outcomeOf(event) === 'committed';
      if (event.action !== 'delete') {
        return isCommitted ? [{ id: event.id!, version: event.version! }] : [];
      }
      // A 404 answers the repeat of a delete that got no answer.
      return isCommitted || event.status === 404 ? [{ id: event.id!, version: DELETED }] : [];
    }
  }
}
