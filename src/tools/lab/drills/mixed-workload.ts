import { setTimeout as sleep } from 'node:timers/promises';
import type { LabSettings } from '../lab.js';
import {
  closedLoop,
  openLoop,
  type Reply,
  type Sample,
  seededRandom,
  type Stack,
  summarise,
} from '../../rig/index.js';

export const MIX = {
  writeShare: 0.03,
  missingShare: 0.2,
  crowdEveryMs: 1000,
  mysqlDelayMs: 10,
  outageAfterMs: 500,
  outageMs: 750,
  boundMs: 1000,
};

export interface MixFigures {
  reads: number;
  queries: number;
  errors: number;
  p99Ms: number;
  stale: number;
}

type Request = { kind: 'read' | 'write' | 'missing'; id: string };

/** Reads, writes, missing ids, crowds and a short Redis outage, the same for the same settings. */
export async function mixedWorkload(
  stack: Stack,
  settings: LabSettings,
  { perSecond, crowd, durationMs }: Record<'perSecond' | 'crowd' | 'durationMs', number>,
): Promise<MixFigures> {
  const requests = await plan(settings, (perSecond * durationMs) / 1000);
  const known = requests.filter(({ kind }) => kind === 'read').map(({ id }) => id);
  const history = new History(stack);
  const warm = (n: number): Promise<Reply> => stack.instance(n).read(known[n]!);
  await closedLoop({ concurrency: 64, count: known.length, send: warm });

  const links = stack.instances.map(({ proxies }) => proxies);
  for (const { mysql } of links) mysql.delayMs = MIX.mysqlDelayMs;
  const log = await stack.countQueries();
  // Cached last, so that however long warming took, its entry lasts until the later crowds.
  const announcedId = String(settings.products);
  await stack.instance().read(announcedId);
  await log.reset();

  const steady = openLoop({
    perSecond,
    count: requests.length,
    send: (n) => {
      const { kind, id } = requests[n]!;
      return kind === 'write' ? history.write(n, id) : history.read(n, id);
    },
  });
  const crowds: Sample[] = [];
  const announcements = openLoop({
    perSecond: 1000 / MIX.crowdEveryMs,
    durationMs,
    send: async (n) => {
      const reply = await history.write(n, announcedId);
      const send = (reader: number): Promise<Reply> => history.read(reader, announcedId);
      crowds.push(...(await closedLoop({ concurrency: crowd, count: crowd, send })));
      return reply;
    },
  });
  await sleep(MIX.outageAfterMs);
  for (const { redis } of links) redis.cut();
  await sleep(MIX.outageMs);
  for (const { redis } of links) redis.restore();

  const [samples, announced] = await Promise.all([steady, announcements]);
  const reads = [...samples.filter((_, n) => requests[n]!.kind !== 'write'), ...crowds];
  const all = [...samples, ...announced, ...crowds];
  return {
    reads: reads.length,
    queries: (await log.loads()).length,
    errors: all.filter(({ status }) => status !== 200 && status !== 404).length,
    p99Ms: summarise(reads).p99Ms,
    stale: history.stale,
  };
}

async function plan({ workload, seed, products }: LabSettings, count: number): Promise<Request[]> {
  const ids = await workload();
  // Not the workload's own sequence, or the kind of a request would follow from its id.
  const random = seededRandom(-seed - 1);
  return Array.from({ length: count }, (_, n): Request => {
    const draw = random();
    if (draw < MIX.writeShare) return { kind: 'write', id: ids.next() };
    if (draw >= MIX.writeShare + MIX.missingShare) return { kind: 'read', id: ids.next() };
    // Half are ten dead links, and half a scan.
    return { kind: 'missing', id: String(products + 1 + (n % 2 ? n % 20 : n + 20)) };
  });
}

/** Counts the unmarked answers that lack a write confirmed more than the bound earlier. */
class History {
  stale = 0;
  private readonly writes: { id: string; version: number; atMs: number }[] = [];

  constructor(private readonly stack: Stack) {}

  async write(n: number, id: string): Promise<Reply> {
    const reply = await this.stack.instance(n).patch(id, { name: `Edition ${n}` });
    if (reply.status === 200) this.writes.push({ id, version: versionOf(reply), atMs: Date.now() });
    return reply;
  }

  async read(n: number, id: string): Promise<Reply> {
    const dueByMs = Date.now() - MIX.boundMs;
    const due = this.writes.findLast((write) => write.id === id && write.atMs < dueByMs);
    const reply = await this.stack.instance(n).read(id);
    const isUnmarked = reply.status === 200 && reply.detail !== 'stale';
    if (due && isUnmarked && versionOf(reply) < due.version) this.stale++;
    return reply;
  }
}

function versionOf(reply: Reply): number {
  return reply.json<{ version: number }>().version;
}
