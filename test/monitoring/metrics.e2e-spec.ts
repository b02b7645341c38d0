import { Module } from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import { startApp } from '../support/app.js';
import { blockLog } from '../support/blocked-log.js';
import { API_KEY, eventually, waitFor } from '../support/index.js';
import { parseMetrics } from '../support/metrics.js';

const EARLY = 'x-answer-early';
const READ = 'method="GET",route="/products/:id"';
const STRONG_READS = 'cache_strong_reads_total{cache="product"}';
const bearer = (key) => ({ authorization: `Bearer ${key}` });

@Module({})
class EarlyAnswers {
  constructor(host: HttpAdapterHost) {
    host.httpAdapter.getInstance().addHook('onRequest', (request, reply, done) => {
      if (request.headers[EARLY]) reply.code(203).send();
      else done();
    });
  }
}

describe('/metrics', () => {
  let http, database, redis;
  const scrape = async () => parseMetrics((await http.get('/metrics').expect(200)).text);

  beforeAll(async () => {
    const env = { THROTTLE_WRITE_LIMIT: '2', THROTTLE_WINDOW_MS: '86400000' };
    ({
      reader: http,
      database,
      redis,
    } = await startApp({ env, products: 100, modules: [EarlyAnswers] }));
    await waitFor(async () => (await scrape())['filter_ready{cache="product"}']);
  });

  it('counts exactly the requests that were sent', async () => {
    const sentBy = {};
    for (const id of [1, 1, 1, 2, 2, 987654321, 987654322]) {
      const [, layer] = /detail=(\w+)/.exec(
        (await http.get(`/products/${id}`)).get('cache-status'),
      );
      const series = `cache_reads_total{cache="product",layer="${layer}"}`;
      sentBy[series] = (sentBy[series] ?? 0) + 1;
    }
    await http.get('/products/abc').expect(400);
    for (const status of [200, 200, 429]) {
      await http.patch('/products/3').set(bearer(API_KEY)).send({ stock: 1 }).expect(status);
    }

    expect(Object.keys(sentBy).join()).toMatch(/origin.*local.*bloom/);
    expect(await scrape()).toMatchObject({
      ...sentBy,
      [`http_requests_total{${READ},status="200"}`]: 5,
      [`http_requests_total{${READ},status="404"}`]: 2,
      [`http_requests_total{${READ},status="400"}`]: 1,
      [`http_request_duration_seconds_count{${READ}}`]: 8,
      [`http_request_duration_seconds_bucket{${READ},le="+Inf"}`]: 8,
      'throttle_requests_total{policy="read",outcome="admitted"}': 8,
      'throttle_requests_total{policy="write",outcome="admitted"}': 2,
      'throttle_requests_total{policy="write",outcome="refused"}': 1,
      'lock_attempts_total{lock="product",outcome="acquired"}': 2,
      'locks_held{lock="product"}': 0,
    });
  });

  it('shows a write as pending until it reaches the log', async () => {
    const log = await blockLog(database);
    await log.addWrite();
    await eventually(async () => {
      const metrics = await scrape();
      expect(metrics).toMatchObject({ pending_writes: 1, log_position: log.position });
      expect(metrics.outbox_lag_seconds).toBeGreaterThan(0);
    });

    await log.unblock();
    await eventually(async () =>
      expect(await scrape()).toMatchObject({
        pending_writes: 0,
        log_position: log.position + 1,
        outbox_lag_seconds: 0,
      }),
    );
  });

  it('counts an answer that an onRequest hook sent', async () => {
    await http.get('/products/1').set(EARLY, 'yes').expect(203);
    expect((await scrape())[`http_requests_total{${READ},status="203"}`]).toBe(1);
  });

  it('counts strong reads, and their heartbeats as queries of the gate', async () => {
    const before = await scrape();
    await http.get('/products/1').expect(200);
    for (let read = 0; read < 10; read++) {
      await http.get('/products/1').set('cache-control', 'no-cache').expect(200);
    }
    const after = await scrape();
    expect([before[STRONG_READS], after[STRONG_READS]]).toEqual([0, 10]);
    expect(after.gate_queries_total - before.gate_queries_total).toBeGreaterThanOrEqual(10);
  });

  it('holds no id, path, key or address of a request', async () => {
    await http.get('/products/987654399?secret=zebra');
    await http.get('/zebra').expect(404);
    const { text } = await http.get('/metrics').expect('content-type', /^text\/plain; version=/);
    expect(text.match(/^[^#].* /gm).join()).not.toMatch(/9876543|zebra|127\.0\.0\.1|rig-key/);
  });

  it('gives the hot keys no share once the reads have stopped', async () => {
    const share = async () => (await scrape())['hot_keys_share_ratio{cache="product",keys="top1"}'];
    await http.get('/products/1').expect(200);
    await waitFor(share);
    await eventually(async () => expect(await share()).toBe(0));
  });

  it('answers with Redis frozen, and says so', async () => {
    redis.freeze();
    await eventually(async () =>
      expect(await scrape()).toMatchObject({
        trusted: 1,
        'store_up{store="redis"}': 0,
        'store_up{store="mysql"}': 1,
      }),
    );
    redis.resume();
  });

  it('counts a database that went back in time, and not the loss of Redis', async () => {
    expect(await scrape()).toMatchObject({ epochs_minted_total: 0 });
    await database.query("UPDATE breakwater_log SET token = 'restored'");
    await eventually(async () => expect(await scrape()).toMatchObject({ epochs_minted_total: 1 }));
  });

  it('takes only its own keys once METRICS_KEYS is set', async () => {
    const guarded = (
      await startApp({ env: { METRICS_KEYS: 'a-key-for-the-scraper' }, products: 0 })
    ).reader;
    await guarded
      .get('/metrics')
      .expect(401)
      .expect('content-type', /problem\+json/);
    await guarded
      .get('/metrics')
      .set(bearer(API_KEY))
      .expect(401, /METRICS_KEYS/);
    await guarded.get('/metrics').set(bearer('a-key-for-the-scraper')).expect(200);
    await guarded.get('/admin/stats').set(bearer('a-key-for-the-scraper')).expect(401);
  });
});
