import { Controller, Get } from '@nestjs/common';
import { HealthCheckService, TerminusModule } from '@nestjs/terminus';
import { Counter, Registry } from 'prom-client';
import { DataSource } from 'typeorm';
import {
  BreakwaterHealthIndicator,
  BreakwaterMetrics,
  CacheService,
  LockModule,
  Locks,
} from '../../src/lib/index.js';
import { breakwaterOn, startHostApp } from '../support/host-app.js';
import { atEndOfFile, eventually, freshProxy, freshRedis } from '../support/index.js';
import { parseMetrics } from '../support/metrics.js';
import { notesStores, startNotesApp } from '../support/notes-app.js';

@Controller('health')
class HealthController {
  constructor(
    private readonly health: HealthCheckService,
    private readonly breakwater: BreakwaterHealthIndicator,
  ) {}

  @Get()
  check() {
    return this.health.check([() => this.breakwater.stores(), () => this.breakwater.traffic()]);
  }
}

const startWithLocksOnly = (redis) =>
  startHostApp({
    imports: [
      breakwaterOn(redis),
      LockModule.forRoot({ locks: { report: {} } }),
      TerminusModule.forRoot({ logger: false }),
    ],
    controllers: [HealthController],
  });

function registryOf({ app }, registry = new Registry()) {
  app.get(BreakwaterMetrics).addTo(registry);
  return registry;
}

describe('the metrics in a host’s registry', () => {
  let stores, notes;
  beforeAll(async () => {
    stores = await notesStores();
    notes = await startNotesApp(stores);
  });

  it('count reads, also of a cache that appears later, beside the host’s own series', async () => {
    const registry = registryOf(notes);
    registry.setDefaultLabels({ app: 'notes' });
    new Counter({ name: 'orders_total', help: 'Orders.', registers: [registry] }).inc();

    await notes.read(1);
    await notes.app
      .get(CacheService)
      .getOrLoad({ name: 'motto', dependsOn: () => [] }, async () => 'Hello');

    const text = await registry.metrics();
    expect(text).toContain('orders_total{app="notes"} 1');
    expect(text).toContain('# TYPE breakwater_cache_reads_total counter');
    expect(text).toContain('# TYPE breakwater_trusted gauge');
    expect(text).not.toMatch(/breakwater_(lock|throttle|binlog|http)/);
    expect(parseMetrics(text)).toMatchObject({
      'cache_reads_total{cache="note",layer="origin",app="notes"}': 1,
      'cache_reads_total{cache="motto",layer="origin",app="notes"}': 1,
      'store_up{store="mysql",app="notes"}': 1,
    });
  });

  it('keep their names in OpenMetrics format and as JSON, and outlast a reset', async () => {
    const registry = registryOf(notes, new Registry(Registry.OPENMETRICS_CONTENT_TYPE));
    registry.resetMetrics();

    expect(await registry.metrics()).toMatch(/^breakwater_gate_failures_total 0$/m);
    expect(await registryOf(notes).getMetricsAsJSON()).toContainEqual(
      expect.objectContaining({
        name: 'breakwater_gate_failures_total',
        values: [{ labels: {}, value: 0 }],
      }),
    );
  });

  it('are those of locks and of Redis in an app with no cache', async () => {
    const host = await startWithLocksOnly(stores.redis);
    const registry = registryOf(host);
    await host.app.get(Locks).withLock('report', 'today', () => undefined);

    const text = await registry.metrics();
    expect(text).not.toMatch(/breakwater_(cache|gate|trusted|audit|throttle)|store="mysql"/);
    expect(parseMetrics(text)).toMatchObject({
      'lock_attempts_total{lock="report",outcome="acquired"}': 1,
      'store_up{store="redis"}': 1,
      'breaker_open{store="redis"}': 0,
    });
  });

  it('leave the registry when the app closes, so that the next app can use it', async () => {
    const first = await startWithLocksOnly(stores.redis);
    const registry = registryOf(first);
    await first.close();
    expect(registry.getMetricsAsArray()).toEqual([]);

    registryOf(await startWithLocksOnly(stores.redis), registry);
    expect(await registry.metrics()).toContain('breakwater_locks_held{lock="report"} 0');
  });
});

describe('the health indicator', () => {
  it('tells Terminus of Redis alone in an app with no cache, and stays 200 without it', async () => {
    const redis = await freshRedis();
    const { http } = await startWithLocksOnly(redis);
    expect((await http.get('/health')).json().details).toEqual({
      redis: { status: 'up' },
      traffic: { status: 'up' },
    });

    await redis.stop();
    await eventually(async () => {
      const reply = await http.get('/health');
      expect(reply.status).toBe(200);
      expect(reply.json().details.redis).toEqual({ status: 'degraded', message: 'disconnected' });
    });
  });

  it('refuses traffic only on an instance with no store and no copy', async () => {
    const stores = await notesStores();
    const proxy = await freshProxy(stores.database.url);
    const dataSource = await new DataSource({ type: 'mysql', url: proxy.url }).initialize();
    atEndOfFile(() => dataSource.destroy().catch(() => undefined));
    const warm = await startNotesApp({ ...stores, dataSource });
    const cold = await startNotesApp({ ...stores, dataSource });
    const [ofWarm, ofCold] = [warm, cold].map(({ app }) => app.get(BreakwaterHealthIndicator));
    await warm.read(1);
    expect({ ...ofCold.stores('cache-'), ...ofCold.traffic('cache-') }).toEqual({
      'cache-mysql': { status: 'up' },
      'cache-redis': { status: 'up' },
      'cache-traffic': { status: 'up', cacheTrusted: true },
    });

    await Promise.all([proxy.stop(), stores.redis.stop()]);
    await eventually(() => {
      expect(ofWarm.stores()).toEqual({
        mysql: { status: 'degraded', message: 'down' },
        redis: { status: 'degraded', message: 'disconnected' },
      });
      expect(ofWarm.traffic()).toEqual({ traffic: { status: 'up', cacheTrusted: false } });
      expect(ofCold.traffic()).toMatchObject({ traffic: { status: 'down' } });
    });
  });
});
