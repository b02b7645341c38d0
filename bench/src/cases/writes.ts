import { randomUUID } from 'node:crypto';
import { API_KEY, type Stack, tally } from '../breakwater.js';
import { breakwater, type Contender, start } from '../contenders.js';
import { keepBusy } from '../load.js';
import { describeDurability, withDurableStack } from '../mysql.js';
import { compare, print, type Rates, type Runner, takeTurns } from '../race.js';
import type { Request } from '../raw-client.js';
import type { Case, Settings } from '../settings.js';

const PRODUCTS = 5000;
const STOCK = 1_000_000_000;
const HEADERS = { authorization: `Bearer ${API_KEY}`, 'content-type': 'application/json' };
/** All the writers are one client, and the default would allow it only 1,000 writes a second. */
const UNLIMITED = { THROTTLE_WRITE_LIMIT: '1000000000' };

interface Writer extends Runner {
  stack: Stack;
  /** Of every answer so far, those of the warm-up too. */
  statuses: number[];
}

interface Writes {
  request: (index: number) => Request;
  /** Only this status counts as throughput. */
  success: number;
  /** A status that is allowed, but does not count. Any other fails the run. */
  refusal?: number;
}

export const sale: Case = {
  name: 'sale',
  title: '64 buyers of one product, each request with its own Idempotency-Key',
  run: (settings) =>
    withDurableStack(1, async (stack) => {
      const writer = await startWriter(stack, breakwater('Breakwater'));
      await stack.database.query('UPDATE products SET stock = ?', [STOCK]);
      const request = (): Request => ({
        method: 'POST',
        path: '/products/1/deductions',
        headers: { ...HEADERS, 'idempotency-key': randomUUID() },
        body: '{"quantity":1}',
      });
      await timeWriters([writer], { request, success: 201 }, settings);
      await checkLedger(writer);
    }),
};

export const patch: Case = {
  name: 'patch',
  title: '64 writers who PATCH one product',
  run: (settings) =>
    withDurableStack(1, async (stack) => {
      const writer = await startWriter(stack, breakwater('Breakwater'));
      const request = (): Request => ({
        method: 'PATCH',
        path: '/products/1',
        headers: HEADERS,
        body: JSON.stringify({ name: `Kettle ${randomUUID()}` }),
      });
      await timeWriters([writer], { request, success: 200, refusal: 409 }, settings);
    }),
};

export const put: Case = {
  name: 'put',
  title: `PUT, over ${PRODUCTS} products`,
  run(settings) {
    const bare = breakwater('PUT without lock, outbox and invalidation', {
      DISABLED_DEFENCES: 'lock,outbox,invalidation',
      // Or the binlog would do the invalidating.
      BINLOG: 'off',
    });
    const request = (index: number): Request => {
      const id = (index % PRODUCTS) + 1;
      const product = { sku: `BENCH-${id}`, name: `Kettle ${randomUUID()}`, price: '19.99' };
      const body = JSON.stringify(product);
      return { method: 'PUT', path: `/products/${id}`, headers: HEADERS, body };
    };
    return withDurableStack(PRODUCTS, (one) =>
      withDurableStack(PRODUCTS, async (other) => {
        const writers = [await startWriter(one, breakwater('PUT')), await startWriter(other, bare)];
        const rates = await timeWriters(writers, { request, success: 200 }, settings);
        compare(rates, 'PUT', bare.name, 0.75);
      }),
    );
  },
};

async function startWriter(stack: Stack, contender: Contender): Promise<Writer> {
  const instance = await start(stack, contender, UNLIMITED);
  await instance.trusted();
  print(`${contender.name}, its MySQL`, await describeDurability(stack));
  return { name: contender.name, instance, stack, statuses: [] };
}

async function timeWriters(writers: Writer[], writes: Writes, settings: Settings): Promise<Rates> {
  const { request, success, refusal } = writes;
  const rates = await takeTurns(writers, settings, async (writer, seconds) => {
    const { samples, tookSeconds } = await keepBusy(writer.instance, request, seconds);
    const statuses = samples.map(({ status }) => status);
    if (statuses.some((status) => status !== success && status !== refusal))
      throw new Error(`${writer.name} answered ${JSON.stringify(tally(statuses))}`);
    writer.statuses = writer.statuses.concat(statuses);
    // Otherwise the next turn would pay for moving this turn's outbox rows to the log.
    await writer.stack.outboxDrained();
    return statuses.filter((status) => status === success).length / tookSeconds;
  });
  for (const { name, statuses } of refusal ? writers : []) {
    const share = statuses.filter((status) => status === refusal).length / statuses.length;
    print(`${name}, answered ${refusal}`, `${(share * 100).toFixed(1)}%`);
  }
  return rates;
}

async function checkLedger({ name, stack, statuses }: Writer): Promise<void> {
  const [row] = await stack.database.query<{ stock: number; receipts: number }>(
    'SELECT stock, (SELECT COUNT(*) FROM deduction_receipts) AS receipts FROM products',
  );
  const [answers, receipts, sold] = [statuses.length, row!.receipts, STOCK - row!.stock];
  const ledger = `${answers} answers, ${receipts} receipts, ${sold} fewer in stock`;
  if (receipts !== answers || sold !== answers) throw new Error(`${name} has ${ledger}`);
  print(`${name}, adds up`, ledger);
}
