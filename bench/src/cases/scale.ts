import { join } from 'node:path';
import { type Instance, runBreakwater, type Stack, waitFor } from '../breakwater.js';
import { Changes, ROWS_PER_SECOND } from '../changes.js';
import { breakwater, start } from '../contenders.js';
import { measureRate, readsOf } from '../load.js';
import { compare, print, type Runner, takeTurns, verdict, warmRate } from '../race.js';
import type { Case } from '../settings.js';
import { withStack } from '../with-stack.js';

const SMALL = 100_000;
const LARGE = 1_000_000;
/**
 * The larger catalogue runs on alone for this many times the length of its rounds. By default it has
 * then seen more changed keys than an instance remembers, so its memory has stopped growing.
 */
const SOAK_LENGTH = 12;
const NODE_OPTIONS = `--import=${join(import.meta.dirname, '../stall-probe.js')}`;

interface Catalogue extends Runner {
  changes: Changes;
  seedMs: number;
  rebuildMs: number;
}

export const scale: Case = {
  name: 'scale',
  title: '100,000 products and 1,000,000, under 1,000 changed rows a second',
  run(settings) {
    const stores = { mysqlUrl: settings.mysqlUrl, products: 0 };
    return withStack(stores, (one) =>
      withStack(stores, async (other) => {
        const [small, large] = [
          await fill(one, SMALL, settings.ids),
          await fill(other, LARGE, settings.ids),
        ];
        for (const step of ['seedMs', 'rebuildMs'] as const) {
          const growth = large[step] / small[step];
          const times = `${small[step].toFixed(0)} to ${large[step].toFixed(0)} ms`;
          const label = `${step === 'seedMs' ? 'seeding' : "the filter's rebuild"}, ${times}`;
          print(label, `${growth.toFixed(1)} times`);
        }

        const reads = readsOf(settings.ids);
        const rates = await takeTurns([small, large], settings, ({ instance, changes }, seconds) =>
          changes.during(() => warmRate(instance, reads, seconds)),
        );
        compare(rates, large.name, small.name, 0.9);

        await checkChanges(small);
        await one.removeInstances();
        const soakSeconds = SOAK_LENGTH * settings.rounds * settings.seconds;
        await large.changes.during(() => measureRate(large.instance, reads, soakSeconds));
        await checkChanges(large);

        const stallMs = await longestStall(large.instance);
        print('longest stall, through the rebuild and the reads', `${stallMs.toFixed(0)} ms`);
        const megabytes = (await large.instance.residentBytes('VmHWM')) / 1e6;
        print('peak resident', `${megabytes.toFixed(0)} MB`);
      }),
    );
  },
};

async function fill(stack: Stack, products: number, trace: string[]): Promise<Catalogue> {
  const name = `${products.toLocaleString('en')} products`;
  const seedMs = await timed(() =>
    runBreakwater(['seed', '--count', String(products)], { DATABASE_URL: stack.database.url }),
  );
  const instance = await start(stack, breakwater(name), {
    NODE_OPTIONS,
    THROTTLE_READ_LIMIT: '1000000000',
  });
  // Leaves out the stalls of starting up, when there is no request to stall.
  await longestStall(instance);
  const builds = (): number => instance.logs.split('Built the product filter').length - 1;
  await waitFor(() => builds() > 0, { timeoutMs: 300_000 });
  const rebuildMs = await timed(async () => {
    const before = builds();
    void instance.http.send('POST', '/admin/rebuild-filter').catch(() => undefined);
    await waitFor(() => builds() > before, { timeoutMs: 300_000 });
  });
  const changes = new Changes(stack.database, products, trace);
  return { name, instance, changes, seedMs, rebuildMs };
}

/** The figures mean nothing unless the rows really changed, and the instance heard of it. */
async function checkChanges({ name, instance, changes }: Catalogue): Promise<void> {
  const { text } = await instance.http.get('/metrics');
  const heard = Number(/^breakwater_binlog_keys_total\S* (\d+)/m.exec(text)?.[1]);
  if (!heard) throw new Error(`The instance with ${name} did not follow the binlog`);
  const [rate, least] = [changes.rowsPerSecond, 0.95 * ROWS_PER_SECOND];
  print(`${name}, keys invalidated`, String(heard));
  verdict(`${name}, rows changed a second`, rate.toFixed(0), `at least ${least}`, rate >= least);
}

async function longestStall(instance: Instance): Promise<number> {
  const seen = instance.logs.length;
  process.kill(instance.pid!, 'SIGUSR2');
  const [, ms] = await waitFor(() => /longest stall: ([\d.]+)/.exec(instance.logs.slice(seen)));
  return Number(ms);
}

async function timed(work: () => Promise<unknown>): Promise<number> {
  const startedAt = performance.now();
  await work();
  return performance.now() - startedAt;
}
