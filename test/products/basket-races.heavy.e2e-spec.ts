import { Dice } from '../../src/tools/chaos/dice.js';
import { otherClient } from '../support/host-database.js';
import { eventually, startStack, STRONG, waitFor } from '../support/index.js';

const IDS = Array.from({ length: 12 }, (_, at) => String(at + 1));
const STOCK = 100;

let stack;
beforeAll(async () => {
  // The count of deadlocks is the whole server's.
  stack = await startStack({ instances: 3, products: IDS.length, privateMysql: true });
});
beforeEach(() => stack.database.query("UPDATE products SET stock = ?, status = 'active'", [STOCK]));

const send = (instance, ...request) => stack.instance(instance).http.send(...request);

/** The service retries a deadlock, so no client sees one. Only the server can count them. */
async function deadlocks() {
  const sql = "SELECT count FROM information_schema.INNODB_METRICS WHERE name = 'lock_deadlocks'";
  return Number((await stack.database.query(sql))[0].count);
}

describe('a basket of products 1, 2, 3 does not deadlock with', () => {
  const itemsOf = (ids) => ids.map((productId) => ({ productId, quantity: 1 }));
  const backwards = () =>
    stack.database.query('SELECT sku, name, price FROM products WHERE id <= 3 ORDER BY id DESC');

  /** Each gives a request that names products 3, 2, 1, and the status that it should get. */
  const RIVALS = {
    'another basket': async () => [201, 'POST', '/deductions', itemsOf([3, 2, 1])],
    'a cancel': async () => {
      const { headers } = await send(1, 'POST', '/deductions', itemsOf([3, 2, 1]));
      return [204, 'DELETE', headers.location];
    },
    'a bulk POST': async () => [200, 'POST', '/products/bulk', await backwards()],
    'a bulk PATCH': async () => [200, 'PATCH', '/products/bulk', await backwards()],
  };

  // Product 2 is held until both requests wait. If each locked in its own order, one would then
  // hold product 1 and the other product 3, and whichever got product 2 would close the circle.
  it.each(Object.keys(RIVALS))('%s of products 3, 2, 1 on another instance', async (rival) => {
    const [status, ...request] = await RIVALS[rival]();
    const before = await deadlocks();
    const locker = await otherClient(stack.database.url);
    await locker('START TRANSACTION');
    await locker('SELECT 1 FROM products WHERE id = 2 FOR UPDATE');

    const replies = Promise.all([
      send(0, 'POST', '/deductions', itemsOf([1, 2, 3])),
      send(1, ...request),
    ]);
    const waits = "SHOW GLOBAL STATUS LIKE 'Innodb_row_lock_current_waits'";
    await waitFor(async () => Number((await stack.database.query(waits))[0].Value) >= 2);
    await locker('ROLLBACK');

    expect((await replies).map((reply) => reply.status)).toEqual([201, status]);
    expect(await deadlocks()).toBe(before);
  });
});

it('accounts for every item when 300 buyers check out, retry and cancel while Redis dies', async () => {
  const dice = new Dice(11);
  const before = await deadlocks();
  let answered = 0;

  /** Does as a 503 asks: the same request again, here on the next instance. */
  async function insist(instance, ...request) {
    const reply = await send(instance, ...request);
    if (++answered === 100) await stack.redis.kill();
    return reply.status === 503 ? insist(instance + 1, ...request) : reply;
  }

  async function buyer(number, items) {
    const headers = { 'idempotency-key': `buyer-${number}` };
    const checkOut = (instance, list) =>
      insist(instance, 'POST', '/deductions', { items: list }, headers);
    // Every third buyer clicks twice, and the second click goes to another instance.
    const clicks = [checkOut(number, items)];
    if (number % 3 === 0) clicks.push(checkOut(number + 1 + (number % 2), items.toReversed()));
    const [first, ...repeats] = await Promise.all(clicks);

    const cancels = first.status === 201 && number % 4 === 0;
    if (cancels) {
      const everywhere = [0, 1, 2].map((instance) =>
        insist(instance, 'DELETE', first.headers.location),
      );
      expect((await Promise.all(everywhere)).map(({ status }) => status)).toEqual([204, 204, 204]);
    }
    if (number % 5 === 0) repeats.push(await checkOut(number + 2, items));
    for (const repeat of repeats) {
      expect({ ...repeat.json(), requestId: '' }).toEqual({ ...first.json(), requestId: '' });
    }
    if (first.status === 201) return { items, fate: cancels ? 'cancelled' : 'kept' };
    expect(first.json().type).toBe('urn:breakwater:problem:insufficient-stock');
    return { items, fate: 'refused' };
  }

  await Promise.all(stack.instances.map((instance) => instance.readMany(IDS, STRONG)));
  const orders = await Promise.all(
    Array.from({ length: 300 }, (_, number) => {
      const ids = new Set([1, 2, 3, 4].map(() => dice.pick(IDS)));
      return buyer(
        number,
        [...ids].map((productId) => ({ productId, quantity: dice.pick([1, 2, 3]) })),
      );
    }),
  );

  const withFate = (fate) => orders.filter((order) => order.fate === fate);
  const expected = IDS.map((id) =>
    withFate('kept')
      .flatMap(({ items }) => items.filter(({ productId }) => productId === id))
      .reduce((left, { quantity }) => left - quantity, STOCK),
  );
  const stocksOf = (products) => products.map(({ stock }) => stock);
  expect(Math.min(...expected)).toBeGreaterThanOrEqual(0);
  expect(stocksOf(await stack.database.query('SELECT stock FROM products ORDER BY id'))).toEqual(
    expected,
  );
  for (const instance of stack.instances) {
    await eventually(async () =>
      expect(stocksOf((await instance.readMany(IDS)).json().items)).toEqual(expected),
    );
  }
  expect(await deadlocks()).toBe(before);
  // The run means something only if the stock ran out, and every kind of buyer took part.
  for (const fate of ['kept', 'cancelled', 'refused']) {
    expect(withFate(fate).length).toBeGreaterThan(10);
  }
});

// Last, because it leaves the fleet an instance short.
it('adds up a hot sale exactly, when an instance is killed and its buyers retry', async () => {
  const [BUYERS, EACH, FOR_SALE] = [64, 15, 1500];
  await stack.database.query('UPDATE products SET stock = ? WHERE id = 1', [FOR_SALE]);
  let [answered, cutOff] = [0, 0];

  async function buy(instance, key, quantity) {
    const request = ['POST', '/products/1/deductions', { quantity }, { 'idempotency-key': key }];
    const reply = await send(instance, ...request).catch(() => undefined);
    if (++answered === 300) await stack.instance(0).kill();
    if (!reply?.status) cutOff++;
    return [201, 409].includes(reply?.status) ? reply.json() : buy(instance + 1, key, quantity);
  }

  const told = new Map();
  await Promise.all(
    Array.from({ length: BUYERS }, async (_, buyer) => {
      for (let turn = 0; turn < EACH; turn++) {
        const key = `hot-${buyer}-${turn}`;
        told.set(key, await buy(buyer, key, 1 + (turn % 3)));
      }
    }),
  );

  const receipts = await stack.database.query(
    `SELECT idempotency_key AS name, quantity, JSON_EXTRACT(outcome, '$.stock') + 0 AS stock
     FROM deduction_receipts WHERE product_id = 1 AND outcome LIKE '%deducted%'`,
  );
  const [{ stock }] = await stack.database.query('SELECT stock FROM products WHERE id = 1');
  const bought = [...told].filter(([, answer]) => answer.version);
  expect(receipts.reduce((sum, { quantity }) => sum + quantity, stock)).toBe(FOR_SALE);
  expect(new Map(receipts.map((one) => [one.name, one.stock]))).toEqual(
    new Map(bought.map(([key, answer]) => [key, answer.stock])),
  );
  expect(new Set(bought.map(([, answer]) => answer.version)).size).toBe(bought.length);
  // The run means something only if buyers were cut off, and the stock ran out.
  expect(cutOff).toBeGreaterThan(0);
  expect(bought.length).toBeLessThan(told.size);
});
