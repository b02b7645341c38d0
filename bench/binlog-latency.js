// How long after a plain-SQL UPDATE is sent every instance serves it, and how long a takeover takes.
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { quantile, Stack, waitFor } from '../dist/src/tools/rig/index.js';

const { values } = parseArgs({ options: { updates: { type: 'string', default: '1000' } } });
const updates = Number(values.updates);
if (!Number.isInteger(updates) || updates < 1) throw new Error('--updates takes a whole number');

const BULK_ROWS = 100_000;
let missingId = 1e12;
const stack = await Stack.start({ instances: 3, products: BULK_ROWS, env: { BINLOG: 'on' } });
const filterRejects = (instance) => async () =>
  (await instance.read(missingId++)).detail === 'bloom';
const lastElected = ({ logs }) =>
  Number([...logs.matchAll(/"timestamp":(\d+),"message":"Following the binlog/g)].at(-1)?.[1] ?? 0);
const findLeader = () => stack.instances.toSorted((a, b) => lastElected(b) - lastElected(a))[0];

/** Readers poll from before the commit, so that one who refills the old value is counted too. */
async function timeUpdate(id) {
  const { instances } = stack;
  const cached = (instance) => async () => (await instance.read(id)).detail === 'local';
  await Promise.all(instances.map((instance) => waitFor(cached(instance))));
  const name = `Renamed ${id}`;
  const shown = (instance) => async () => (await instance.read(id)).json().name === name;
  const sentAt = performance.now();
  await Promise.all([
    stack.database.query('UPDATE products SET name = ? WHERE id = ?', [name, id]),
    ...instances.map((instance) => waitFor(shown(instance), { intervalMs: 1 })),
  ]);
  return performance.now() - sentAt;
}

/** The slowest answer of the leader stands for the longest stall of its event loop. */
async function watchBulkUpdate(leader) {
  const before = await leader.residentBytes();
  await stack.database.query("UPDATE products SET name = 'Bulk'");
  const committedAt = performance.now();
  const worst = { answerMs: 0, bytes: before };
  while ((await leader.read(1)).json().name !== 'Bulk') {
    const askedAt = performance.now();
    await leader.http.get('/health/live');
    worst.answerMs = Math.max(worst.answerMs, performance.now() - askedAt);
    worst.bytes = Math.max(worst.bytes, await leader.residentBytes());
    await sleep(1);
  }
  const megabytes = (bytes) => Math.round(bytes / 2 ** 20);
  return (
    `visible ${ms(performance.now() - committedAt)} after its commit; slowest answer ` +
    `${ms(worst.answerMs)}; resident ${megabytes(before)} to ${megabytes(worst.bytes)} MB`
  );
}

function ms(value) {
  return `${value.toFixed(1)} ms`;
}

try {
  const { flavour, version } = stack.mysql.program;
  await Promise.all(stack.instances.map((instance) => waitFor(filterRejects(instance))));
  const times = [];
  for (let n = 0; n < updates; n++) times.push(await timeUpdate(1 + (n % BULK_ROWS)));
  const [p50, p99, max] = [0.5, 0.99, 1].map((share) => ms(quantile(times, share)));
  console.log(`${flavour} ${version}, 3 instances`);
  console.log(`${updates} UPDATEs, until visible on all: p50 ${p50}, p99 ${p99}, max ${max}`);

  await findLeader().read(1);
  console.log(`One UPDATE of ${BULK_ROWS} rows: ${await watchBulkUpdate(findLeader())}`);

  await Promise.all(stack.instances.map((instance) => waitFor(filterRejects(instance))));
  const leader = findLeader();
  const others = stack.instances.filter((instance) => instance !== leader);
  const frozenAt = Date.now();
  leader.freeze();
  await waitFor(() => others.some((instance) => lastElected(instance) > frozenAt));
  console.log(`A frozen leader is replaced in ${ms(lastElected(findLeader()) - frozenAt)}`);
} finally {
  await stack.stop();
}
