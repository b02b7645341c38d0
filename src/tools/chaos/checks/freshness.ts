import {
  type History,
  outcomeOf,
  type Read,
  type Restore,
  type Sighting,
  type Span,
  type Violation,
  type Write,
  groupBy,
} from '../history.js';
import { effectsOf, undoing } from './restores.js';
import { DELETED, type Proof, timelineOf } from './timeline.js';

/**
 * Promises 3, 4 and 5: an unmarked answer shows every write that was proven more than the bound
 * before the read was sent, and every write that the same process had acknowledged. For a
 * strong read the bound is zero.
 *
 * A proof is dated when it was received and a read when it was sent, so any delay in the checker
 * makes this more lenient, never stricter.
 */
export function checkFreshness(
  history: Pick<History, 'reads' | 'writes' | 'rows'> & Partial<Pick<History, 'restores'>>,
  boundMs: number,
): Violation[] {
  const { reads, writes, restores = [] } = history;
  const everywhere = timelineOf(history);
  const byProcess = new Map(
    [...writesByProcess(writes)].map(([pid, own]) => [
      pid,
      timelineOf({ writes: own.filter((w) => w.action !== 'delete' || !undoing(w, restores)) }),
    ]),
  );
  const absences = groupBy(absencesOf(writes, restores), ({ id }) => id);

  const hides = (read: Read, { id, version }: Sighting, proof?: Proof): proof is Proof => {
    if (!proof) return false;
    if (version !== null) return read.detail !== 'stale' && version < proof.version;
    // The mark on a batch is about its items, and does not excuse its `missing`.
    return !touchesAny(windowOf(read, boundMs), absences.get(id));
  };

  return reads.flatMap((read) =>
    read.seen.flatMap((sighting): Violation[] => {
      const old = everywhere.before(sighting.id, windowOf(read, boundMs).startMs);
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

/** An answer may show MySQL as it was at any moment of this time. */
export function windowOf({ startMs, endMs, isStrong, detail }: Read, boundMs: number): Span {
  // A strong read that is marked says that the bound of zero was not kept.
  return { startMs: isStrong && detail !== 'stale' ? startMs : startMs - boundMs, endMs };
}

export function touchesAny(window: Span, spans: Span[] = []): boolean {
  return spans.some(({ startMs, endMs }) => startMs < window.endMs && window.startMs <= endMs);
}

/** The writes that each process is known to have committed, by its pid. */
export function writesByProcess(writes: Write[]): Map<string, Write[]> {
  // The answer to a repeated order may be the receipt of a write that another instance took.
  const taken = writes.filter((w) => outcomeOf(w) === 'committed' && !w.order?.isRepeat);
  return groupBy(taken, ({ pid }) => String(pid));
}

/** When each product may have been missing from MySQL, after it had been there. */
export function absencesOf(writes: Write[], restores: Restore[]): (Span & { id?: string })[] {
  const deleted = writes.filter(mayHaveDeleted).map((write) => {
    const { id, startMs } = write;
    const restore = undoing(write, restores);
    // A delete that was still on its way may have been applied after the restore.
    const isUndone = restore !== undefined && write.endMs < restore.startMs;
    return { id, startMs, endMs: isUndone ? restore.endMs : Infinity };
  });
  const removed = restores.flatMap((restore) =>
    effectsOf(restore).removed.map((id) => ({ id, startMs: restore.startMs, endMs: Infinity })),
  );
  return [...deleted, ...removed];
}

export function mayHaveDeleted(write: Write): boolean {
  return write.action === 'delete' && outcomeOf(write) !== 'refused';
}

function violation(read: Read, { id, version }: Sighting, proof: Proof, when: string): Violation {
  const events = [proof.event, read];
  const fact = factOf(proof);
  const to = read.isStrong ? ' to a strong read' : '';
  if (version === null) {
    return { promise: 5, claim: `Product ${id} was called missing${to} ${when} ${fact}.`, events };
  }
  // From outside, a lost invalidation is an old value after a write that nobody acknowledged.
  const promise = proof.event.kind === 'row' ? 3 : 4;
  const claim = `Version ${version} of product ${id} was served unmarked${to} ${when} ${fact}.`;
  return { promise, claim, events };
}

function factOf({ version, event }: Proof): string {
  if (event.kind === 'restore') return 'the database was restored';
  return version === DELETED ? 'it was deleted' : `version ${version} was committed`;
}
