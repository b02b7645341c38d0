import { type History, outcomeOf, type Read, type Row, type Write } from '../history.js';

/** The version of a product that has been deleted: later than any other. */
export const DELETED = Infinity;

/** By the time that `event` ended, MySQL had committed this version. */
export interface Proof {
  version: number;
  event: Read | Write | Row;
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
 */
export function timelineOf(events: Partial<Pick<History, 'reads' | 'writes' | 'rows'>>): Timeline {
  const { reads = [], writes = [], rows = [] } = events;
  const timeline = new Timeline();
  for (const event of [...reads, ...writes, ...rows].sort((a, b) => a.endMs - b.endMs)) {
    if (event.kind !== 'write') {
      for (const { id, version } of event.kind === 'read' ? event.seen : [event]) {
        if (version !== null) timeline.add(id, { version, event });
      }
    } else if (outcomeOf(event) === 'committed') {
      const version = event.action === 'delete' ? DELETED : event.version!;
      timeline.add(event.id!, { version, event });
    } else if (event.action === 'delete' && event.status === 404) {
      // The repeat of a delete that got no answer.
      timeline.add(event.id!, { version: DELETED, event });
    }
  }
  return timeline;
}
