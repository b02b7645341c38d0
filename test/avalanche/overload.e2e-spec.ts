import { API_KEY } from '../../src/tools/rig/instance.js';
import { startApp, type TestApp } from '../support/app.js';
import { eventually, waitFor } from '../support/index.js';
import { refusals } from '../support/metrics.js';
import { head, rawClient } from '../support/raw-client.js';

const STALL_MS = 350;
const HTTP_MAX_LAG_MS = '250';
const block = (ms: number) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);

/**
 * A request arrives on each of many connections. The app shares this process, so it finds them all
 * in one turn of the event loop. The last of them blocks the loop, while the others are waiting.
 */
async function crowd(app: TestApp, paths: string[]) {
  const clients = [];
  while (clients.length < paths.length) clients.push(await rawClient(app.url));
  clients.forEach(({ socket }) => socket.write(head('GET /health/live')));
  await waitFor(() => clients.every(({ received }) => received.endsWith('}')));
  let arrived = 0;
  app.nest.getHttpServer().on('request', () => ++arrived === paths.length && block(STALL_MS));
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
  'sheds a crowd that has waited too long, with the fast path %s',
  async (FAST_PATH) => {
    const app = await startApp({ env: { FAST_PATH, HTTP_MAX_LAG_MS } });
    await app.reader.get('/products/1').expect(200);
    const probes = ['/health/live', '/health/ready/?verbose', '/metrics'];
    // The probes are where the first requests to be refused would be.
    const clients = await crowd(app, [...reads(140), ...probes, ...reads(200)]);

    expect(statusesOf(clients.splice(140, 3))).toEqual(new Set([200]));
    expect(statusesOf(clients)).toEqual(new Set([200, 503]));
    const shed = clients.filter((client) => client.statuses()[0] === 503);
    expect(shed[0].received).toMatch(/^retry-after: 1\r$/im);
    expect(shed[0].received).toMatch(/application\/problem\+json.*problem:overloaded/s);
    expect(await refusals(app, 'lag')).toBe(shed.length);
    await eventually(() => app.reader.get('/products/1').expect(200));
  },
);

it.each([
  ['for 128 connections, however long the lag', { HTTP_MAX_LAG_MS }, 128],
  ['with HTTP_MAX_LAG_MS=0', { HTTP_MAX_LAG_MS: '0' }, 340],
])('sheds nothing %s', async (_, env, count) => {
  const app = await startApp({ env });
  await app.reader.get('/products/1').expect(200);
  expect(statusesOf(await crowd(app, reads(count)))).toEqual(new Set([200]));
});

it('answers pipelined requests with an empty body that ended while they waited', async () => {
  const app = await startApp({ env: { HTTP_MAX_LAG_MS: '0' } });
  // The id is refused after the body has been read. With a valid id, 200 commits would have to
  // finish within the 5 s that a write may wait, and on a busy machine they do not.
  const emptyPost = head('POST /admin/invalidate/not-an-id', {
    authorization: `Bearer ${API_KEY}`,
    'content-type': 'application/json',
    'transfer-encoding': 'chunked',
  });
  const clients = [];
  while (clients.length < 200) clients.push(await rawClient(app.url));
  clients.forEach(({ socket }) => socket.write(`${head('GET /health/live')}${emptyPost}0\r\n\r\n`));
  const answers = await Promise.all(clients.map((client) => client.answers(2)));
  expect(answers).toEqual(clients.map(() => [200, 400]));
});
