import { join } from 'node:path';
import { type Instance, runBreakwater, type Stack, waitFor } from '../breakwater.js';
import { breakwater, start } from '../contenders.js';
import { compare, race, type Runner, verdict } from '../race.js';
import type { Case } from '../settings.js';
import { withStack } from '../with-stack.js';

const SMALL = 100_000;
const LARGE = 1_000_000;
const NODE_OPTIONS = `--import=${join(import.meta.dirname, '../stall-probe.js')}`;

interface Catalogue extends Runner {
  seedMs: number;
  rebuildMs: number;
}

export const scale: Case = {
  name: 'scale',
  title: '100,000 products, then 1,000,000',
  run(settings) {
    const stores = { mysqlUrl: settings.mysqlUrl, products: 0 };
    return withStack(stores, (one) =>
      withStack(stores, async (other) => {
        const [small, large] = [await fill(one, SMALL), await fill(other, LARGE)];
        for (const step of ['seedMs', 'rebuildMs'] as const) {
          const growth = large[step] / small[step];
          const times = `${small[step].toFixed(0)} to ${large[step].toFixed(0)} ms`;
          const label = `${step === 'seedMs' ? 'seeding' : "the filter's rebuild"}, ${times}`;
          verdict(label, `${growth.toFixed(1)} times`, 'at most 10', growth <= LARGE / SMALL);
        }

        const work = { method: 'GET', ids: settings.ids } as const;
        compare(await race([small, large], work, settings), large.name, small.name, 0.9);

        const stallMs = await longestStall(large.instance);
        const label = 'longest stall, through the rebuild and the reads';
        verdict(label, `${stallMs.toFixed(0)} ms`, 'under 50', stallMs < 50);
        const megabytes = (await large.instance.residentBytes('VmHWM')) / 1e6;
        verdict('peak resident', `${megabytes.toFixed(0)} MB`, 'under 300', megabytes < 300);
      }),
    );
  },
};

async function fill(stack: Stack, products: number): Promise<Catalogue> {
  const name = `${products.toLocaleString('en')} products`;
  const seedMs = await timed(() =>
    runBreakwater(['seed', '--count', String(products)], { DATABASE_URL: stack.database.url }),
  );
  const instance = await start(stack, breakwater(name), { NODE_OPTIONS });
  // Leaves out the stalls of starting up, when there is no request to stall.
  await longestStall(instance);
  const builds = (): number => instance.logs.split('Built the product filter').length - 1;
  await waitFor(() => builds() > 0, { timeoutMs: 300_000 });
  const rebuildMs = await timed(async () => {
    const before = builds();
    void instance.http.send('POST', '/admin/rebuild-filter').catch(() => undefined);
    await waitFor(() => builds() > before, { timeoutMs: 300_000 });
  });
  return { name, instance, seedMs, rebuildMs };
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
