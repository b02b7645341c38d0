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
import { compare, takeTurns, verdict } from '../race.js';
import { connect, onEachServer } from '../servers.js';
import type { Case, Settings } from '../settings.js';
import { createTables, OTHER_ROWS, ROWS } from '../triggers/tables.js';
import { withStack } from '../with-stack.js';

const APP = join(import.meta.dirname, '../triggers/app.js');
const TABLES = ['watched_rows', 'plain_rows'];
const UPDATES = [
  { label: 'one row', where: (id: number) => `WHERE id = ${id}`, target: 0.8 },
  { label: 'every row', where: () => '', target: undefined },
];
const READS_PER_SECOND = 500;
/** Longer than the staleness bound, so that the instance has acted on the UPDATE by then. */
const AFTER_MS = 3000;
const MAX_GROWTH_MB = 50;

export const triggers: Case = {
  name: 'triggers',
  title: 'Writes to a table of 100,000 rows, with triggers and without',
  run: (settings) =>
    withStack({ mysqlUrl: settings.mysqlUrl, products: 0 }, async (stack) => {
      await createTables(stack.database.url);
      await watchLargeUpdate(stack, await stack.addInstance({}, APP));
      await onEachServer(settings, async (server) => {
        console.log(`  ${server.name}`);
        await stack.removeInstances();
        const DATABASE_URL = await server.createDatabase();
        await createTables(DATABASE_URL);
        await stack.addInstance({ DATABASE_URL }, APP);
        await compareTables(DATABASE_URL, settings);
        await stack.removeInstances();
      });
    }),
};

async function compareTables(url: string, settings: Settings): Promise<void> {
  const dataSource = await connect(url);
  const writer = dataSource.createQueryRunner();
  // Like the MySQL here, it does not wait for the disk. That wait would hide the triggers' cost.
  if (dataSource.options.type === 'postgres') await writer.query('SET synchronous_commit = off');
  const isDrained = async (): Promise<boolean> =>
    (await writer.query('SELECT 1 FROM breakwater_outbox')).length === 0;

  for (const { label, where, target } of UPDATES) {
    const runners = TABLES.map((table) => ({ name: `${label} of ${table}`, table }));
    let id = 0;
    // One statement after another, and each commits.
    const rates = await takeTurns(
      runners,
      { ...settings, warmUpSeconds: 1 },
      async ({ table }, seconds) => {
        const [began, first] = [performance.now(), id];
        while (performance.now() - began < seconds * 1000)
          await writer.query(`UPDATE ${table} SET views = views + 1 ${where(id++ % ROWS)}`);
        const rate = ((id - first) * 1000) / (performance.now() - began);
        // Otherwise the next turn would pay for moving this turn's outbox rows to the log.
        await waitFor(isDrained);
        return rate;
      },
    );
    compare(rates, runners[0]!.name, runners[1]!.name, target);
  }
  await dataSource.destroy();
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
    during: () => stack.database.query('UPDATE watched_rows SET views = views + 1'),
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
