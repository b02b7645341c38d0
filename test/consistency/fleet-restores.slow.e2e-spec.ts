import {
  compareWithMysql,
  mysqlGoesBack,
  readAfterWrite,
  redisGoesBack,
  rename,
} from '../../src/tools/scenarios/index.js';
import { expectWriteShown } from '../support/freshness.js';
import {
  Backup,
  idsFrom,
  PATIENT,
  PRODUCT_LOAD,
  reached,
  startStack,
  STRONG,
  waitFor,
} from '../support/index.js';

let stack;

async function twoInstances(options = {}) {
  stack = await startStack({ instances: 2, env: PATIENT, ...options });
  await stack.filterBuilt();
}

afterEach(() => stack.stop());

it('serves no old value when old keys come back into Redis with no reconnect', async () => {
  await twoInstances();
  const answers = await redisGoesBack(stack, idsFrom(1, 100));

  expect(answers).toMatchObject({ old: 0, new: 100 });
});

describe('when MySQL is restored under the running fleet', () => {
  beforeEach(() => twoInstances());

  async function letInstancesWriteFirst(table) {
    if (table !== 'breakwater_instances') return;
    await waitFor(async () => (await stack.database.query(`SELECT id FROM ${table}`)).length === 2);
  }

  it.each([
    ['from a dump', (backup) => backup.restore()],
    ['from a dump that the instances overtake', (backup) => backup.restore(letInstancesWriteFirst)],
    ['all at once', (backup) => backup.restoreAtOnce()],
  ])('serves no lost value after a restore %s', async (_, restore) => {
    const ids = idsFrom(1, 100);
    const answers = await mysqlGoesBack(stack, ids, restore);

    expect(answers.old).toBe(0);
    // The lost values must not come back with trust.
    await stack.trusted();
    expect(await compareWithMysql(stack, ids)).toMatchObject({ old: 0, new: 100 });
  });

  it('finds a product whose deletion was lost, and the one that takes a lost id', async () => {
    const { http } = stack.instance();
    const create = async (name) =>
      (await http.send('POST', '/products', { sku: name, name, price: '1.00' })).json().id;
    const { name } = (await stack.instance().read(7)).json();
    const backup = await Backup.take(stack.database);
    await http.send('DELETE', '/products/7');
    const id = await create('Lost');
    await stack.outboxDrained();
    for (const instance of stack.instances) {
      await waitFor(async () => (await instance.read(7)).detail === 'absent');
      await waitFor(async () => (await instance.read(id)).detail === 'local');
    }

    await backup.restore();
    await expectWriteShown(stack.instances, 7, name);
    expect((await stack.instance(1).read(id)).status).toBe(404);
    expect(await create('Kept')).toBe(id);
    await expectWriteShown(stack.instances, id, 'Kept');
  });
});

describe('when the writer is cut off from Redis', () => {
  beforeEach(() => twoInstances({ products: 120, proxied: true }));

  it('shows every write to a strong read on the other instance', async () => {
    const answers = await readAfterWrite(stack, idsFrom(1, 120), STRONG);

    expect(answers.new).toBe(120);
  });

  it('shows the write to a strong read that finds an older load in flight', async () => {
    const [writer, reader] = stack.instances;
    writer.proxies.redis.cut();
    const load = reader.proxies.mysql.holdReply(PRODUCT_LOAD);
    const earlier = reader.read(7);
    await reached(load);
    const { name } = await rename(writer, 7);

    const strong = reader.read(7, STRONG);
    // Once a later strong read has ended, this one is past its heartbeat too.
    await reader.read(10 ** 9, STRONG);
    load.release();

    expect((await strong).json().name).toBe(name);
    await earlier;
  });
});
