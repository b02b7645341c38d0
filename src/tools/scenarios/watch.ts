import { randomUUID } from 'node:crypto';
import { openLoop, type Reply } from '../rig/index.js';
import { judge, type Saw, type Member, requireAnswers } from './subject.js';

/** An unmarked answer must reflect every write older than this. */
export const BOUND_MS = 2000;
const WATCH_MS = BOUND_MS + 600;
const READS_PER_SECOND = 40;

export interface Write {
  id: string | number;
  name: string;
  /** By `Date.now()`, and no earlier than the commit. */
  committedAtMs: number;
}

export interface Sighting {
  /** From the commit to the request. */
  afterMs: number;
  saw: Saw;
}

export interface Staleness {
  sightings: Sighting[];
  /** From the commit to the last unmarked old answer, or 0. */
  lastOldMs: number;
  readsPastBound: number;
  oldPastBound: number;
}

export function newName(): string {
  return `Renamed ${randomUUID()}`;
}

/** Reads a product that has just been renamed, until past the bound. */
export function watch(members: Member[], write: Write): Promise<Staleness> {
  return watchAnswers(
    write.committedAtMs,
    (index) => members[index % members.length]!.read(write.id),
    (reply) => judge(reply, write.name),
  );
}

/** Repeats a read from now until past the bound, and notes what each answer shows. */
export async function watchAnswers(
  committedAtMs: number,
  read: (index: number) => Promise<Reply>,
  judgeReply: (reply: Reply) => Saw,
): Promise<Staleness> {
  const sightings: Sighting[] = [];
  const samples = await openLoop({
    perSecond: READS_PER_SECOND,
    durationMs: Math.max(1000, committedAtMs + WATCH_MS - Date.now()),
    send: async (index) => {
      const sighting: Sighting = { afterMs: Date.now() - committedAtMs, saw: 'error' };
      sightings.push(sighting);
      const reply = await read(index);
      sighting.saw = judgeReply(reply);
      return reply;
    },
  });
  requireAnswers(samples);
  const pastBound = sightings.filter(({ afterMs }) => afterMs > BOUND_MS);
  return {
    sightings,
    lastOldMs: sightings.findLast(({ saw }) => saw === 'old')?.afterMs ?? 0,
    readsPastBound: pastBound.length,
    oldPastBound: pastBound.filter(({ saw }) => saw === 'old').length,
  };
}

/** A write that the scenario cannot go on without. */
export async function rename(writer: Member, id: string | number): Promise<Write> {
  const name = newName();
  const { status, text } = await writer.patch(id, { name });
  if (status !== 200) throw new Error(`Renaming product ${id} was answered ${status}: ${text}`);
  return { id, name, committedAtMs: Date.now() };
}
