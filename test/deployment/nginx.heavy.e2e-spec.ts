import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import supertest from 'supertest';
import { ManagedProcess } from '../../src/tools/launcher/managed-process.js';
import { freePort } from '../../src/tools/launcher/ports.js';
import { findPrograms, searchFolders } from '../../src/tools/launcher/programs.js';
import { draft, expectProblem, startApp, type TestApp } from '../support/app.js';
import { API_KEY, atEndOfFile, freshFolder } from '../support/index.js';

const [program] = findPrograms(['nginx'], searchFolders());
const describeWithNginx = program ? describe : describe.skip;
const ORIGINS = ['https://shop.example', 'https://outlet.example'];

class Nginx extends ManagedProcess {
  constructor(
    private readonly folder: string,
    private readonly port: number,
  ) {
    super();
  }

  protected command() {
    return { file: program, args: ['-p', this.folder, '-c', 'nginx.conf', '-e', 'stderr'] };
  }

  protected async isReady() {
    return fetch(`http://127.0.0.1:${this.port}/health/live`).then(
      ({ ok }) => ok,
      () => false,
    );
  }
}

/** Runs the example before two instances. Only its addresses and its folder are changed. */
async function startBehindNginx(env) {
  const first = await startApp({ env: { TRUST_PROXY: 'loopback', ...env } });
  const { database, redis } = first;
  const second = await startApp({ env: { TRUST_PROXY: 'loopback', ...env }, database, redis });
  const [folder, port] = [await freshFolder(), await freePort()];
  const example = (await readFile(join(import.meta.dirname, '../../ops/nginx.conf'), 'utf8'))
    .replace('127.0.0.1:3000', new URL(first.url).host)
    .replace('127.0.0.1:3001', new URL(second.url).host)
    .replace('listen 8080', `listen 127.0.0.1:${port}`)
    .replace('/var/cache/nginx-breakwater', 'cache');
  const temporary = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi']
    .map((name) => `${name}_temp_path ${name};`)
    .join(' ');
  // One process, so that killing it leaves no worker behind.
  const config = `daemon off; master_process off; pid nginx.pid; events {}
    http { access_log off; ${temporary} ${example} }`;
  await writeFile(join(folder, 'nginx.conf'), config);

  const nginx = new Nginx(folder, port);
  atEndOfFile(() => nginx.kill());
  await nginx.start();
  const url = `http://127.0.0.1:${port}`;
  return { reader: supertest(url), writer: supertest.agent(url).auth(API_KEY, { type: 'bearer' }) };
}

describeWithNginx('the nginx example', () => {
  let reader: TestApp['reader'], writer: TestApp['writer'];

  describe('with the default Cache-Control', () => {
    beforeAll(async () => {
      const limit = { THROTTLE_READ_LIMIT: '50', THROTTLE_WINDOW_MS: '3600000' };
      ({ reader, writer } = await startBehindNginx(limit));
    });

    it('keeps nothing, and passes on a 304', async () => {
      const { headers } = await reader.get('/products/1').expect(200);
      await reader.get('/products/1').expect('X-Proxy-Cache', 'MISS');
      await reader.get('/products/1').set('If-None-Match', headers.etag).expect(304);
    });

    it('makes the ETag weak, and the 412 gives advice that works', async () => {
      const { etag } = (await reader.get('/products/2').expect('Content-Encoding', 'gzip')).headers;
      expect(etag).toMatch(/^W\//);
      for (const send of [
        () => reader.get('/products/2'),
        () => writer.patch('/products/2').send({ name: 'Edited' }),
      ]) {
        const refusal = await send().set('If-Match', etag);
        expect(expectProblem(refusal, 412, 'precondition-failed').detail).toMatch(
          /weak ETag.*without the W\//,
        );
        await send().set('If-Match', etag.slice(2)).expect(200);
      }
    });

    it('tells the throttle who the client is', async () => {
      const leftFor = async (address) =>
        (await reader.get('/products/1').set('X-Forwarded-For', address)).headers.ratelimit;
      // The test is on loopback too, so it counts as a trusted CDN in front of nginx.
      expect(await leftFor('192.0.2.1')).toContain('r=49;');
      expect(await leftFor('192.0.2.2')).toContain('r=49;');
    });

    it('takes a bulk write that is over its own default limit of 1 MiB', async () => {
      const items = Array.from({ length: 120 }, () => draft({ description: 'x'.repeat(10_000) }));
      await writer.post('/products/bulk').send(items).expect(200);
    });
  });

  describe('with a lifetime for shared caches', () => {
    beforeAll(async () => {
      ({ reader, writer } = await startBehindNginx({
        HTTP_CACHE_CONTROL: 'public, max-age=0, s-maxage=600',
        CORS_ORIGINS: ORIGINS.join(),
      }));
    });

    it.each(['no-cache', 'Max-Age=0'])(
      'answers from its old copy after a write, but not to Cache-Control: %s',
      async (strong) => {
        const path = `/products/${(await writer.post('/products').send(draft())).body.id}`;
        const { body: old } = await reader.get(path).expect('X-Proxy-Cache', 'MISS');
        const { body: written } = await writer.patch(path).send({ price: '1.00' }).expect(200);
        await reader.get(path).expect('X-Proxy-Cache', 'HIT').expect(old);
        await reader.get(path).set('Cache-Control', strong).expect(written);
      },
    );

    it("never gives one origin's headers to another", async () => {
      for (const state of ['MISS', 'HIT']) {
        for (const origin of [undefined, ...ORIGINS]) {
          const { headers } = await reader.get('/products/3').set(origin ? { origin } : {});
          expect(headers['access-control-allow-origin']).toBe(origin);
          expect(headers['x-proxy-cache']).toBe(state);
        }
      }
    });

    it('keeps no 404 and no 304', async () => {
      await reader.get('/products/999').expect(404);
      await reader.get('/products/999').expect('X-Proxy-Cache', 'MISS');

      const { etag } = (await writer.patch('/products/4').send({})).headers;
      await reader.get('/products/4').set('If-None-Match', etag).expect(304);
      await reader.get('/products/4').expect(200);
    });

    it('lets the service explain a failed If-Match on a product that nginx holds', async () => {
      const { etag } = (await reader.get('/products/5')).headers;
      const refusal = await reader.get('/products/5').set('If-Match', etag);
      expect(expectProblem(refusal, 412, 'precondition-failed').detail).toContain('weak ETag');
    });
  });
});
