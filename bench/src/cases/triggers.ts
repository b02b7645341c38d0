import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { MAX_ROWS_PER_STATEMENT } from '../../../dist/src/lib/rows/triggers/trigger.js';
import {
  closedLoop,
  type Instance,
  openLoop,
  type Reply,
  type Sample,
  type Stack,
  waitFor,
} from '../breakwater.js';
import { print, spread, verdict } from '../race.js';
import type { Case } from '../settings.js';
import { createTables, OTHER_ROWS, ROWS } from '../triggers/tables.js';
import { withStack } from '../with-stack.js';

const APP = join(import.meta.dirname, '../triggers/app.js');
const TABLES = ['watched_rows', 'plain_rows'];
const READS_PER_SECOND = 500;
/** Longer than the staleness bound, so that the instance has acted on the UPDATE by then. */
const AFTER_MS = 3000;
const MAX_GROWTH_MB = 50;

export const triggers: Case = {
  name: 'triggers',
  title: 'Writes to a table of 100,000 rows, with triggers and without',
  run: ({ mysqlUrl, rounds, seconds }) =>
    withStack({ mysqlUrl, products: 0 }, async (stack) => {
      await createTables(stack.database.url);
      const instance = await stack.addInstance({}, APP);
      // First, while the instance's memory has not yet grown for any earlier UPDATE.
      await watchLargeUpdate(stack, instance);
      await compareTables(stack, 'a single write', rounds, (table) =>
        timeSingleWrite(stack, table, seconds),
      );
      await compareTables(stack, 'an UPDATE of every row', rounds, (table) =>
        timeLargeUpdate(stack, table),
      );
    }),
};

/** The tables take turns at going first, and a ratio is taken within a round. */
async function compareTables(
  stack: Stack,
  label: string,
  rounds: number,
  time: (table: string) => Promise<number>,
): Promise<void> {
  const timesMs = new Map(TABLES.map((table) => [table, [] as number[]]));
  // Round 0 only warms up.
  for (let round = 0; round <= rounds; round++) {
    for (const table of round % 2 ? TABLES : TABLES.toReversed()) {
      const ms = await time(table);
      if (round > 0) timesMs.get(table)!.push(ms);
      // Otherwise the next turn would pay for moving this turn's outbox rows to the log.
      await stack.outboxDrained();
    }
  }
  const [watched, plain] = [...timesMs.values()] as [number[], number[]];
  const ratios = watched.map((ms, round) => ms / plain[round]!);
  print(`${label}, with triggers`, `${spread(watched, 2)} ms`);
  print(`${label}, without`, `${spread(plain, 2)} ms`);
  print(`${label}, with triggers / without`, spread(ratios, 2));
}

/** The mean time of an UPDATE of one row. They are sent one after another, and each commits. */
async function timeSingleWrite(stack: Stack, table: string, seconds: number): Promise<number> {
  const startedAt = performance.now();
  let writes = 0;
  while (performance.now() - startedAt < seconds * 1000) {
    const id = writes++ % ROWS;
    await stack.database.query(`UPDATE ${table} SET views = views + 1 WHERE id = ?`, [id]);
  }
  return (performance.now() - startedAt) / writes;
}

async function timeLargeUpdate(stack: Stack, table: string): Promise<number> {
  const startedAt = performance.now();
  await stack.database.query(`UPDATE ${table} SET views = views + 1`);
  return performance.now() - startedAt;
}

async function watchLargeUpdate(stack: Stack, instance: Instance): Promise<void> {
  const reader = (cache: string) => (index: number) =>
    instance.http.get(`/rows/${cache}/${index % OTHER_ROWS}`);
  const [readWatched, readOther] = [reader('watched'), reader('other')];
  for (const send of [readWatched, readOther]) await warm(send);
  const load = { perSecond: READS_PER_SECOND, send: readOther };
  // The growth that the reads cause by themselves is not the UPDATE's.
  await openLoop({ ...load, durationMs: AFTER_MS });
  const bytesBefore = await instance.residentBytes();

  const phases = {
    during: () => timeLargeUpdate(stack, 'watched_rows'),
    after: () => sleep(AFTER_MS).then(() => stack.outboxDrained()),
  };
  for (const [phase, work] of Object.entries(phases)) {
    const ended = new AbortController();
    const [samples, { bytes, outboxRows }] = await Promise.all([
      openLoop({ ...load, signal: ended.signal }),
      peaksUntil(ended.signal, stack, instance),
      work().finally(() => ended.abort()),
    ]);
    const label = `${phase} the UPDATE of every row`;
    const growthMb = (bytes - bytesBefore) / 1e6;
    const [hits, mostRows] = [samples.filter(isHit).length, MAX_ROWS_PER_STATEMENT + 1];
    verdict(
      `${label}: memory growth`,
      `${growthMb.toFixed(1)} MB`,
      `under ${MAX_GROWTH_MB}`,
      growthMb < MAX_GROWTH_MB,
    );
    verdict(
      `${label}: committed outbox rows`,
      String(outboxRows),
      `at most ${mostRows}`,
      outboxRows <= mostRows,
    );
    verdict(
      `${label}: hits in another cache`,
      `${hits} of ${samples.length}`,
      'all',
      hits === samples.length,
    );
  }
  // The last of its keys lies beyond the rows that the triggers name one by one.
  const { views } = (await readWatched(OTHER_ROWS - 1)).json<{ views: number }>();
  if (views !== 1) throw new Error('The cache of the updated table did not notice the UPDATE.');
}

async function warm(send: (index: number) => Promise<Reply>): Promise<void> {
  const readAll = (): Promise<Sample[]> => closedLoop({ concurrency: 8, count: OTHER_ROWS, send });
  await waitFor(async () => (await readAll()).every(isHit), { timeoutMs: 120_000 });
}

async function peaksUntil(
  signal: AbortSignal,
  stack: Stack,
  instance: Instance,
): Promise<{ bytes: number; outboxRows: number }> {
  const peaks = { bytes: 0, outboxRows: 0 };
  while (!signal.aborted) {
    const sql = 'SELECT COUNT(*) AS count FROM breakwater_outbox';
    const [outbox] = await stack.database.query<{ count: number }>(sql);
    peaks.outboxRows = Math.max(peaks.outboxRows, outbox!.count);
    peaks.bytes = Math.max(peaks.bytes, await instance.residentBytes());
    await sleep(50);
  }
  return peaks;
}

function isHit({ detail }: Sample): boolean {
  return detail === 'local' || detail === 'redis';
}
