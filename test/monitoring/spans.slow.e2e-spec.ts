import { AsyncLocalStorage } from 'node:async_hooks';
import { context, createContextKey, propagation, SpanStatusCode, trace } from '@opentelemetry/api';
import {
  InMemorySpanExporter,
  NodeTracerProvider,
  SimpleSpanProcessor,
} from '@opentelemetry/sdk-trace-node';
import { Redis } from 'ioredis';
import { Gate } from '../../src/lib/index.js';
import { waitFor } from '../support/index.js';
import { noteKey, notesStores, startNotesApp } from '../support/notes-app.js';

const exporter = new InMemorySpanExporter();
const tracer = trace.getTracer('host');
let stores, app;

beforeAll(async () => {
  new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }).register();
  stores = await notesStores();
  app = await startNotesApp(stores, { cache: { timeoutMs: 60_000, listKeys: undefined } });
});
afterEach(() => (app.probe.afterQuery = undefined));
afterAll(() => context.disable());

/** Runs `work` in a trace of its own, as a request would. */
function request(work) {
  return tracer.startActiveSpan('request', { root: true }, (root) => {
    const spans = () =>
      exporter
        .getFinishedSpans()
        .filter((span) => span.spanContext().traceId === root.spanContext().traceId);
    const span = (step) => spans().find(({ name }) => name === `breakwater.${step}`);
    return { spans, span, done: work().finally(() => root.end()) };
  });
}

const idOf = (span) => span.spanContext().spanId;
const linksOf = (span) => span.links.map((link) => link.context.spanId);

it("runs a shared load in the first request's trace, and links the other's to it", async () => {
  app.probe.afterQuery = () => tracer.startSpan('SELECT').end();
  const first = request(() => app.cache.get('1'));
  const second = request(() => app.cache.getMany(['2', '3']));
  await Promise.all([first.done, second.done]);

  expect(app.probe.loads.at(-1).keys).toEqual(['1', '2', '3']);
  const select = first.spans().find(({ name }) => name === 'SELECT');
  expect(select.parentSpanContext.spanId).toBe(idOf(first.span('query')));
  expect(linksOf(first.span('query'))).toEqual([]);
  expect(linksOf(second.span('query'))).toEqual([idOf(first.span('query'))]);
});

it('links a read that joins a flight to the read that started it', async () => {
  const hold = app.holdNextLoad();
  const first = request(() => app.cache.get('4'));
  await hold.reached;
  const second = request(() => app.cache.get('4'));
  hold.release();
  await Promise.all([first.done, second.done]);

  expect(linksOf(second.span('flight'))).toEqual([idOf(first.span('read'))]);
  expect(second.span('query')).toBeUndefined();
});

it("gives the loader the span, and neither the caller's tenant nor its baggage", async () => {
  const tenant = new AsyncLocalStorage();
  let seen;
  app.probe.afterQuery = () => {
    seen = [tenant.getStore(), propagation.getActiveBaggage(), idOf(trace.getActiveSpan())];
  };
  const baggage = propagation.createBaggage({ tenant: { value: 'acme' } });
  const read = context.with(propagation.setBaggage(context.active(), baggage), () =>
    request(() => tenant.run('acme', () => app.cache.get('5'))),
  );
  await read.done;
  expect(seen).toEqual([undefined, undefined, idOf(read.span('query'))]);
});

it('makes one span for each step of 100 keys that are read together', async () => {
  const keys = Array.from({ length: 100 }, (_, index) => String(101 + index));
  await app.cache.getMany(keys.slice(0, 30));
  const list = request(() => app.cache.getMany(keys));
  await list.done;

  expect(list.spans().length).toBeLessThan(20);
  expect(list.span('local').attributes).toEqual({
    'breakwater.cache': 'note',
    'breakwater.count': 100,
    'breakwater.outcome': 'hit,miss',
  });
  expect(list.span('read').attributes).toMatchObject({
    'breakwater.count': 70,
    'breakwater.outcome': 'origin',
  });
});

it("shows the wait for another instance's lease", async () => {
  await stores.redis.client.set(noteKey('lease', 6), 'other', 'PX', 60_000);
  const read = request(() => app.cache.get('6'));
  await waitFor(() => read.span('lease-wait'));
  await stores.redis.client.del(noteKey('lease', 6));
  await read.done;

  const leases = read.spans().filter(({ name }) => name === 'breakwater.lease');
  const outcomes = leases.map(({ attributes }) => attributes['breakwater.outcome']);
  expect([outcomes[0], outcomes.at(-1)]).toEqual(['taken', 'granted']);
});

it('names the kind of an error, and never its message', async () => {
  app.probe.afterQuery = () => Promise.reject(new RangeError('password hunter2'));
  const read = request(() => app.cache.get('7'));
  await expect(read.done).rejects.toThrow('hunter2');

  for (const { status, attributes, events } of [read.span('query'), read.span('read')]) {
    expect([status, events]).toEqual([{ code: SpanStatusCode.ERROR }, []]);
    expect(attributes['error.type']).toBe('RangeError');
    expect(JSON.stringify(attributes)).not.toContain('hunter2');
  }
});

it('shows the gate and the query of a read that has no cache', async () => {
  const read = request(() => app.app.get(Gate).run(() => stores.dataSource.query('SELECT 1')));
  await read.done;
  expect(read.spans().map(({ name }) => name)).toEqual([
    'breakwater.gate',
    'breakwater.query',
    'breakwater.read',
    'request',
  ]);
});

it('keeps a refresh out of the trace of the read that set it off', async () => {
  const cache = { ttlMs: 1, ttlJitterMs: 0, timeoutMs: 60_000, listKeys: undefined };
  const expiring = await startNotesApp(stores, { cache });
  await expiring.cache.get('8');
  const { client } = stores.redis;
  const sendCommand = Reflect.get(Redis.prototype, 'sendCommand');
  const recording = [];
  const note = () => recording.push(tracer.startSpan('store').isRecording());
  // Where an instrumented ioredis would start its span.
  const send = jest.spyOn(Redis.prototype, 'sendCommand');
  send.mockImplementation(function (command, ...rest) {
    if (this !== client && command.args.includes(noteKey('entry', 8))) note();
    return sendCommand.call(this, command, ...rest);
  });
  expiring.probe.afterQuery = note;
  await waitFor(async () => (await client.pttl(noteKey('entry', 8))) < 599_990);

  expect((await request(() => expiring.cache.get('8')).done).source).toBe('stale');
  await waitFor(() => expiring.cache.stats().refreshed === 1);
  send.mockRestore();
  // The read's own lookup, and then at least the refresh's lookup and query.
  expect(recording.join()).toMatch(/^true(,false){2,}$/);
});

it('makes no span where the host has suppressed tracing', async () => {
  const suppressed = createContextKey('OpenTelemetry SDK Context Key SUPPRESS_TRACING');
  let isRecording;
  app.probe.afterQuery = () => void (isRecording = tracer.startSpan('driver').isRecording());
  const read = request(() =>
    context.with(context.active().setValue(suppressed, true), () => app.cache.get('9999')),
  );
  await read.done;
  expect([read.spans().map(({ name }) => name), isRecording]).toEqual([['request'], false]);
});
