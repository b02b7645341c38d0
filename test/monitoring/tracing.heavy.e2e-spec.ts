import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { connect } from 'node:net';
import { join } from 'node:path';
import { json, text } from 'node:stream/consumers';
import { pathToFileURL } from 'node:url';
import { atEndOfFile, STRONG, startStack, waitFor } from '../support/index.js';

const ROOT = join(import.meta.dirname, '../..');
const RECIPE = join(ROOT, 'examples/tracing.mjs');
const CALLER = 'b7ad6b7169203331';
const ERROR = 2;

/** Every span that the collector has received. */
const received = [];
let stack, instance;

/** Takes OTLP over HTTP, as a real collector does. */
async function startCollector() {
  const collect = async (request, response) => {
    const { resourceSpans } = await json(request);
    for (const { scopeSpans } of resourceSpans)
      received.push(...scopeSpans.flatMap(({ spans }) => spans));
    response.end('{}');
  };
  const server = createServer((request, response) => void collect(request, response));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  atEndOfFile(() => server.close());
  return `http://127.0.0.1:${server.address().port}`;
}

function newTrace(flags = '01') {
  const id = randomBytes(16).toString('hex');
  const spans = () => received.filter(({ traceId }) => traceId === id);
  const childrenOf = (spanId) => spans().filter(({ parentSpanId }) => parentSpanId === spanId);
  const pathsUnder = (spanId, above = '') =>
    childrenOf(spanId).flatMap((span) => {
      const path = above + span.name.replace('breakwater.', '');
      return [path, ...pathsUnder(span.spanId, `${path} > `)];
    });
  return {
    headers: { traceparent: `00-${id}-${CALLER}-${flags}` },
    spans,
    /** Each span with its ancestors, once the request's own span has arrived. */
    async paths() {
      await waitFor(() => childrenOf(CALLER).length > 0);
      return pathsUnder(CALLER).toSorted((a, b) => a.localeCompare(b));
    },
  };
}

beforeAll(async () => {
  const env = {
    NODE_OPTIONS: `--import ${pathToFileURL(RECIPE).href}`,
    OTEL_EXPORTER_OTLP_ENDPOINT: await startCollector(),
    OTEL_BSP_SCHEDULE_DELAY: '50',
    REDIS_TIMEOUT_MS: '5000',
    SHUTDOWN_DRAIN_MS: '0',
    HTTP_MAX_LAG_MS: '0',
    CACHE_LOCAL_TTL_MS: '300000',
    FAST_PATH: 'on',
    BINLOG: 'on',
    AUDIT_PER_SECOND: '10',
  };
  stack = await startStack({ env, products: 200, proxied: true });
  instance = stack.instance();
  await stack.filterBuilt();
});

it("exports a miss's steps in the caller's trace, with MySQL's span under the query", async () => {
  const trace = newTrace();
  expect((await instance.read(1, trace.headers)).detail).toBe('origin');
  // A connection that has not been checked lately is checked first, and that statement has a span too.
  const paths = (await trace.paths()).filter((path) => !path.startsWith('GET > read > query > '));
  expect(paths).toEqual([
    'GET',
    'GET > local',
    'GET > read',
    'GET > read > bloom',
    'GET > read > fill',
    'GET > read > gate',
    'GET > read > lease',
    'GET > read > query',
    'GET > read > redis',
    'GET > throttle',
  ]);
  const query = trace.spans().find(({ name }) => name === 'breakwater.query');
  const ofProducts = trace.spans().filter((span) => JSON.stringify(span).includes('FROM products'));
  expect(ofProducts.map(({ parentSpanId }) => parentSpanId)).toEqual([query.spanId]);
});

it("exports a write's steps in the caller's trace, and none of its values", async () => {
  const trace = newTrace();
  expect((await instance.patch(2, { name: 'Unannounced' }, trace.headers)).status).toBe(200);
  const ours = /(throttle|lock|transaction|write-queue|outbox|commit|invalidate)$/;
  const paths = await trace.paths();
  expect(paths.filter((path) => ours.test(path))).toEqual([
    'PATCH > invalidate',
    'PATCH > lock',
    'PATCH > throttle',
    'PATCH > transaction',
    'PATCH > transaction > commit',
    'PATCH > transaction > outbox',
    'PATCH > transaction > row-lock',
    'PATCH > transaction > write-queue',
  ]);
  expect(paths).toContain('PATCH > transaction > outbox > INSERT');
  expect(JSON.stringify(trace.spans())).not.toContain('Unannounced');
});

it('exports a hit of the fast path, and one span for the hits of a list', async () => {
  const ids = Array.from({ length: 100 }, (_, index) => 101 + index);
  await waitFor(async () => (await instance.readMany(ids)).detail === 'local');
  const [one, list] = [newTrace(), newTrace()];
  await instance.read(101, one.headers);
  await instance.readMany(ids, list.headers);
  await waitFor(() => one.spans().length >= 3 && list.spans().length >= 3);
  for (const trace of [one, list]) {
    expect(await trace.paths()).toEqual(['GET', 'GET > local', 'GET > throttle']);
  }
});

it('keeps each request in its own trace when requests have to queue', async () => {
  const traces = Array.from({ length: 200 }, () => newTrace());
  const requestOf = ({ headers }, connection) =>
    `GET /products/101 HTTP/1.1\r\nHost: shop\r\nConnection: ${connection}\r\n` +
    `traceparent: ${headers.traceparent}\r\n\r\n`;
  const sockets = Array.from({ length: 197 }, () => connect(instance.port, '127.0.0.1'));
  await Promise.all(sockets.map((socket) => once(socket, 'connect')));
  // Node accepts connections in order. Once it has answered on a later one, it has them all.
  const later = connect(instance.port, '127.0.0.1');
  later.write('GET /health/live HTTP/1.0\r\n\r\n');
  await text(later);

  // They all arrive in one turn of its event loop, and the first connection also pipelines three.
  instance.freeze();
  for (const trace of traces.slice(197)) sockets[0].write(requestOf(trace, 'keep-alive'));
  await Promise.all(
    sockets.map(
      (socket, at) => new Promise((sent) => socket.write(requestOf(traces[at], 'close'), sent)),
    ),
  );
  instance.resume();
  await Promise.all(sockets.map((socket) => text(socket)));

  const throttlesOf = (trace) => trace.spans().filter(({ name }) => name.endsWith('throttle'));
  for (const trace of traces) await trace.paths();
  expect(traces.map((trace) => throttlesOf(trace).length)).toEqual(traces.map(() => 1));
});

it('exports nothing for background work, or for a trace that is not sampled', async () => {
  const before = received.length;
  const [unsampled, strong] = [newTrace('00'), newTrace()];
  await instance.patch(3, { name: 'Moved' }, unsampled.headers);
  expect((await instance.read(4, unsampled.headers)).detail).toBe('origin');
  await stack.outboxDrained();
  await instance.read(101, { ...STRONG, ...strong.headers });

  // The heartbeat's own statement is not in the trace of the read that asked for it.
  expect(await strong.paths()).toEqual([
    'GET',
    'GET > read',
    'GET > read > heartbeat',
    'GET > throttle',
  ]);
  expect(received.slice(before)).toEqual(strong.spans());
});

it('marks a 503 as an error, and not a 404', async () => {
  const [absent, failed] = [newTrace(), newTrace()];
  const errorsOf = (trace) =>
    trace.spans().flatMap(({ name, status }) => (status.code === ERROR ? name : []));
  expect((await instance.patch(999, { name: 'None' }, absent.headers)).status).toBe(404);
  await absent.paths();
  expect(errorsOf(absent)).toEqual([]);

  instance.proxies.mysql.cut();
  expect((await instance.read(5, failed.headers)).status).toBe(503);
  instance.proxies.mysql.restore();
  await failed.paths();
  expect(errorsOf(failed)).toEqual(expect.arrayContaining(['breakwater.read', 'GET']));
});

it('exports the last spans before it exits', async () => {
  const leaving = await stack.addInstance({ OTEL_BSP_SCHEDULE_DELAY: '600000' });
  const trace = newTrace();
  await leaving.read(6, trace.headers);
  expect(await leaving.terminate()).toBe(0);
  expect(trace.spans().map(({ name }) => name)).toContain('breakwater.read');
});
