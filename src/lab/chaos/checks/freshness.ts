import {
  type History,
  outcomeOf,
  type Read,
  type Sighting,
  type Violation,
  type Write,
} from '../history.js';
import { groupBy } from './group-by.js';
import { DELETED, type Proof, timelineOf } from './timeline.js';

/**
 * Promises 3, 4 and 5: an unmarked answer shows every write that was proven more than the bound
 * before the read was sent, and every write that the same process had acknowledged.
 *
 * A proof is dated when it was received and a read when it was sent, so any delay in the checker
 * makes this more lenient, never stricter.
 */
export function checkFreshness(
  history: Pick<History, 'reads' | 'writes' | 'rows'>,
  boundMs: number,
): Violation[] {
  const { reads, writes } = history;
  const everywhere = timelineOf(history);
  // The answer to a repeated order may be the receipt of a write that another instance took.
  const taken = writes.filter((w) => outcomeOf(w) === 'committed' && !w.order?.isRepeat);
  const byProcess = new Map(
    [...groupBy(taken, ({ pid }) => String(pid))].map(([pid, own]) => [
      pid,
      timelineOf({ writes: own }),
    ]),
  );
  const deletes = groupBy(writes.filter(mayHaveDeleted), ({ id }) => id);

  const hides = (read: Read, { id, version }: Sighting, proof?: Proof): proof is Proof => {
    if (!proof) return false;
    if (version !== null) return read.detail !== 'stale' && version < proof.version;
    // The mark on a batch is about its items, and does not excuse its `missing`.
    return !deletes.get(id)?.some(({ startMs }) => startMs < read.endMs);
  };

  return reads.flatMap((read) =>
    read.seen.flatMap((sighting): Violation[] => {
      const old = everywhere.before(sighting.id, read.startMs - boundMs);
      if (hides(read, sighting, old)) {
        const ageMs = Math.round(read.startMs - old.event.endMs);
        return [violation(read, sighting, old, `at least ${ageMs} ms after`)];
      }
      const own = byProcess.get(String(read.pid))?.before(sighting.id, read.startMs);
      if (hides(read, sighting, own)) {
        return [violation(read, sighting, own, 'by the instance that had answered that')];
      }
      return [];
    }),
  );
}

export function mayHaveDeleted(write: Write): boolean {
  return write.action === 'delete' && outcomeOf(write) !== 'refused';
}

function violation(read: Read, { id, version }: Sighting, proof: Proof, when: string): Violation {
  const events = [proof.event, read];
  const fact =
    proof.version === DELETED ? 'it was deleted' : `version ${proof.version} was committed`;
  if (version === null) {
    return { promise: 5, claim: `Product ${id} was called missing ${when} ${fact}.`, events };
  }
  // From outside, a lost invalidation is an old value after a write that nobody acknowledged.
  const promise = proof.event.kind === 'row' ? 3 : 4;
  const claim = `Version ${version} of product ${id} was served unmarked ${when} ${fact}.`;
  return { promise, claim, events };
}
