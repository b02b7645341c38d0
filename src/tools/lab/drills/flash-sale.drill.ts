import { tabulate } from '../charts/chart.js';
import { checkOf, type Drill } from '../drill.js';
import { eventually, type Instance, type Reply, type Stack, waitFor } from '../../rig/index.js';
import { requireAnswers } from '../../scenarios/index.js';

const AT_A_TIME = 4;

type Sale = Record<'sold' | 'oversold' | 'left', number>;

/** Tells whether the buyer, who saw `stockSeen` on the product's page, was sold an item. */
type Checkout = (instance: Instance, id: number, stockSeen: number) => Promise<boolean>;

const readThenWrite: Checkout = async (instance, id, stockSeen) =>
  stockSeen > 0 && (await answered([200], () => instance.patch(id, { stock: stockSeen - 1 })));

const deduct: Checkout = (instance, id) =>
  answered([201, 409], () =>
    instance.http.send('POST', `/products/${id}/deductions`, { quantity: 1 }),
  );

export const flashSale: Drill = {
  name: 'flash-sale',
  title: 'A flash sale',
  problem:
    'Buyers who read the stock at the same moment all see that an item is left, and all buy it.',
  guide: 'locks-and-throttling',
  async run(lab) {
    const items = lab.size(100, 20);
    const buyers = items * 3;

    const sale = async (stack: Stack, id: number, checkout: Checkout): Promise<Sale> => {
      await stack.database.query('UPDATE products SET stock = ? WHERE id = ?', [items, id]);
      let sold = 0;
      for (let arrived = 0; arrived < buyers; arrived += AT_A_TIME) {
        const group = Array.from({ length: AT_A_TIME }, (_, n) => stack.instance(n));
        const seen = await Promise.all(group.map((instance) => readStock(instance, id)));
        const bought = await Promise.all(group.map((at, n) => checkout(at, id, seen[n]!)));
        sold += bought.filter(Boolean).length;
      }
      const sql = 'SELECT stock FROM products WHERE id = ?';
      const [row] = await stack.database.query<{ stock: number }>(sql, [id]);
      return { sold, oversold: Math.max(0, sold - items), left: row!.stock };
    };
    const trials = await lab.run(
      { instances: 2 },
      { label: 'Read then write, and the conditional deduction', off: [] },
      async (stack) => [
        { label: 'Read, then write', ...(await sale(stack, 11, readThenWrite)) },
        { label: 'Conditional deduction', ...(await sale(stack, 12, deduct)) },
      ],
    );

    const table = tabulate(trials, { sold: 'Sold', oversold: 'Oversold', left: 'Stock left' });
    return {
      method:
        `${buyers} buyers want ${items} items, and arrive ${AT_A_TIME} at a time on two ` +
        'instances. All in a group read the product before any buys. They either PATCH the stock ' +
        'that they saw, less one, or POST a deduction. Nothing is switched off: the lock on ' +
        'PATCH does not help, since the read came before it.',
      table,
      charts: [
        {
          kind: 'bars',
          oneScale: true,
          name: 'flash-sale',
          title: `${buyers} buyers want ${items} items`,
          subtitle: `They arrive ${AT_A_TIME} at a time; stock left is what MySQL holds at the end`,
          ...table,
        },
      ],
      checks: [
        checkOf(trials[0], trials[1], 'oversold', {
          figure: 'Items sold that did not exist',
          limit: 0,
          defence: 'deduction',
          failure: (n) =>
            `Reading the stock and then writing it sold ${n} more than the ${items} items in stock.`,
        }),
      ],
    };
  },
};

function readStock(instance: Instance, id: number): Promise<number> {
  return eventually(async () => {
    const reply = await instance.read(id);
    requireAnswers([reply]);
    return reply.json<{ stock: number }>().stock;
  });
}

/** Asks until the answer is a final one, and tells whether that is a success. */
async function answered(final: number[], send: () => Promise<Reply>): Promise<boolean> {
  const status = await waitFor(async () => {
    const reply = await send();
    return final.find((candidate) => candidate === reply.status);
  });
  return status < 300;
}
