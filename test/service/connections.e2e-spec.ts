import { Controller, Get, Module } from '@nestjs/common';
import { startApp, type TestApp } from '../support/app.js';
import { API_KEY, eventually, waitFor } from '../support/index.js';
import { refusals } from '../support/metrics.js';
import { head, rawClient } from '../support/raw-client.js';

const MIB = 2 ** 20;
let largeAnswers = 0;

/** An answer that is larger than any kernel's socket buffers, so most of it stays in the process. */
@Controller('large')
class LargeController {
  @Get()
  large() {
    largeAnswers++;
    return 'x'.repeat(24 * MIB);
  }
}

@Module({ controllers: [LargeController] })
class LargeModule {}

async function deafClient(app: TestApp, requests = 1) {
  const before = largeAnswers;
  const client = await rawClient(app.url);
  client.socket.pause().write(head('GET /large').repeat(requests));
  await waitFor(() => largeAnswers > before);
  return client;
}

describe.each(['off', 'on'])('pipelining, with the fast path %s', (FAST_PATH) => {
  let app: TestApp;
  beforeAll(async () => {
    app = await startApp({ env: { FAST_PATH }, modules: [LargeModule] });
    await app.reader.get('/products/1').expect(200);
  });

  it('is served in order, so a read sees the write before it', async () => {
    const body = '{"name":"Piped"}';
    const patch = head('PATCH /products/2', {
      authorization: `Bearer ${API_KEY}`,
      'content-type': 'application/json',
      'content-length': body.length,
    });
    const client = await rawClient(app.url);
    client.socket.write(patch + body + head('GET /products/2').repeat(100));
    expect(await client.answers(101)).toEqual(Array(101).fill(200));
    await eventually(() => expect(client.received.match(/"Piped"/g)).toHaveLength(101));
  });

  it('builds no answer while the one before it is unsent', async () => {
    const before = largeAnswers;
    const client = await deafClient(app, 3);
    await app.reader.get('/products/1').expect(200);
    expect(largeAnswers).toBe(before + 1);
    client.socket.destroy();
  });

  it('ends a connection that sends thousands of requests at once', async () => {
    const client = await rawClient(app.url);
    client.socket.write(head('GET /products/1').repeat(5000));
    await client.closed();
    expect(client.statuses().length).toBeLessThan(200);
    expect(await refusals(app, 'pipelining')).toBe(1);
  });
});

describe('with HTTP_MAX_CONNECTIONS', () => {
  const start = () => startApp({ env: { HTTP_MAX_CONNECTIONS: '5' }, modules: [LargeModule] });

  it('closes one connection too many, and serves the others', async () => {
    const app = await start();
    const clients = [];
    for (let count = 0; count < 6; count++) clients.push(await rawClient(app.url));
    await clients.pop().closed();

    clients[0].socket.write(head('GET /metrics'));
    await waitFor(() => clients[0].received.includes('{reason="connections"} 1'));
    expect(clients[0].statuses()).toEqual([200]);
  });

  it('lets as many pipelined requests wait in all, and forgets those of a closed connection', async () => {
    const app = await start();
    const holder = await deafClient(app, 5);
    const other = await rawClient(app.url);
    other.socket.write(head('GET /products/1').repeat(3));
    await other.closed();

    holder.socket.destroy();
    await eventually(async () => {
      const next = await rawClient(app.url);
      next.socket.write(head('GET /products/1').repeat(6));
      await waitFor(() => next.socket.destroyed || next.statuses().length === 6);
      expect(next.statuses()).toHaveLength(6);
    });
  });
});

describe('clients that do not read their answers', () => {
  it('lose their connections past HTTP_MAX_UNSENT_BYTES, the longest waiting first', async () => {
    const env = { HTTP_MAX_UNSENT_BYTES: String(30 * MIB) };
    const app = await startApp({ env, modules: [LargeModule] });
    const first = await deafClient(app);
    const second = await deafClient(app);
    await waitFor(async () => (await refusals(app, 'unsent-bytes')) === 1);

    for (const { socket } of [first, second]) socket.resume();
    await first.closed();
    await waitFor(() => second.received.length > 24 * MIB);
    expect(first.received.length).toBeLessThan(24 * MIB);
  });

  it('lose them after HTTP_TIMEOUT_MS in any case', async () => {
    const app = await startApp({ env: { HTTP_TIMEOUT_MS: '1000' }, modules: [LargeModule] });
    const client = await deafClient(app);
    await waitFor(async () => (await refusals(app, 'slow-reader')) === 1);
    client.socket.resume();
    await client.closed();
    expect(client.received.length).toBeLessThan(24 * MIB);
  });
});
