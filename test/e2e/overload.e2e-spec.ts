import { setTimeout as sleep } from 'node:timers/promises';
import { startApp, type TestApp } from '../support/app.js';
import { eventually, waitFor } from '../support/index.js';
import { refusals } from '../support/metrics.js';
import { head, rawClient } from '../support/raw-client.js';

const STALL_MS = 350;
const block = (ms: number) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);

/**
 * The app shares this process, whose event loop is blocked `stalls` times. Then a request arrives on
 * each of many connections. The app finds them all in one turn, and `slow` of them block it again.
 */
async function crowd(app: TestApp, stalls: number, paths: string[], slow = [0]) {
  const clients = [];
  while (clients.length < paths.length) clients.push(await rawClient(app.url));
  clients.forEach(({ socket }) => socket.write(head('GET /health/live')));
  await waitFor(() => clients.every(({ received }) => received.endsWith('}')));
  for (let stall = 0; stall < stalls; stall++) {
    block(STALL_MS);
    await sleep(30);
  }
  let served = 0;
  app.nest
    .getHttpServer()
    .prependListener('request', () => slow.includes(served++) && block(STALL_MS));
  clients.forEach((client, index) => {
    client.received = '';
    client.socket.write(head(`GET ${paths[index]}`));
  });
  await Promise.all(clients.map((client) => client.answers()));
  clients.forEach(({ socket }) => socket.destroy());
  return clients;
}

const reads = (count: number) => Array<string>(count).fill('/products/1');
const statusesOf = (clients) => new Set(clients.flatMap((client) => client.statuses()));

it.each(['off', 'on'])(
  'sheds a crowd while the event loop keeps lagging, with the fast path %s',
  async (FAST_PATH) => {
    const app = await startApp({ env: { FAST_PATH } });
    await app.reader.get('/products/1').expect(200);
    const probes = ['/health/live', '/health/ready/?verbose', '/metrics'];
    const clients = await crowd(app, 3, [...reads(200), ...probes]);

    expect(statusesOf(clients.splice(200))).toEqual(new Set([200]));
    expect(statusesOf(clients)).toEqual(new Set([200, 503]));
    const shed = clients.filter((client) => client.statuses()[0] === 503);
    expect(shed[0].received).toMatch(/^retry-after: 1\r$/im);
    expect(shed[0].received).toMatch(/application\/problem\+json.*problem:overloaded/s);
    expect(await refusals(app, 'lag')).toBe(shed.length);
    await eventually(() => app.reader.get('/products/1').expect(200));
  },
);

it('starts shedding inside one turn of the loop, if that turn goes on and on', async () => {
  const app = await startApp();
  await app.reader.get('/products/1').expect(200);
  const clients = await crowd(app, 0, reads(560), [0, 128, 256]);
  expect(statusesOf(clients)).toEqual(new Set([200, 503]));
});

it.each([
  ['after one pause', {}, 1, 200],
  ['for 64 connections, however long the lag lasts', {}, 3, 64],
  ['with HTTP_MAX_LAG_MS=0', { HTTP_MAX_LAG_MS: '0' }, 3, 200],
])('sheds nothing %s', async (_, env, stalls, count) => {
  const app = await startApp({ env });
  await app.reader.get('/products/1').expect(200);
  expect(statusesOf(await crowd(app, stalls, reads(count)))).toEqual(new Set([200]));
});
