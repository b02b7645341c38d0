// The packed core, installed from the registry's packages into each supported stack.
import { cp, readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { run } from '../../../src/tools/launcher/programs.js';
import {
  eventually,
  freshDatabase,
  freshFolder,
  freshRedis,
  waitFor,
} from '../../support/index.js';
import { isOfABusyMachine } from '../../support/kept-log.js';
import { startPostgres } from '../../support/postgres.js';
import { build, createHost, HostApp, runInJest, runInNode } from './host-project.js';
import { Project } from './project.js';
import { ROOT, RUNS, STACKS } from './stacks.js';

const CORE = 'nestjs-breakwater-core';
const SET_UP_MS = 900_000;
const OWN_TESTS = 9;
let postgres;
/** By major version of Nest. They are promises, so that one that fails does not fail the others. */
const hosts = new Map();
let example;

beforeAll(async () => {
  const destination = await freshFolder();
  await run('npm', ['run', 'pack:core', '--', '--pack-destination', destination], { cwd: ROOT });
  const tarball = join(destination, (await readdir(destination))[0]);
  for (const stack of STACKS) {
    const built = createHost(stack, tarball).then((host) => build(host).then(() => host));
    hosts.set(stack.major, built);
  }
  example = installExample(tarball);
  await Promise.allSettled([...hosts.values(), example]);
  postgres = await startPostgres();
}, SET_UP_MS);

async function freshStores(kind = 'MySQL') {
  const redis = await freshRedis();
  const database = await (kind === 'MySQL' ? freshDatabase() : postgres.createDatabase());
  return { redis, database, env: { DATABASE_URL: database.url, REDIS_URL: redis.url } };
}

/** Moves the articles example to the stack of Nest 11, and then adds the core and its Redis client. */
async function installExample(tarball) {
  const { packages } = STACKS.find(({ major }) => major === 11);
  const source = join(ROOT, 'examples/articles');
  const project = await Project.create();
  await cp(join(source, 'tsconfig.json'), join(project.folder, 'tsconfig.json'));
  await project.copy(join(source, 'src'), 'src', (text) =>
    text.replaceAll("'nestjs-breakwater'", `'${CORE}'`),
  );
  const manifest = JSON.parse(await readFile(join(source, 'package.json'), 'utf8'));
  for (const name in manifest.dependencies) manifest.dependencies[name] = packages[name];
  await project.write('package.json', manifest);

  await project.install();
  const before = await project.installedBytes();
  await project.install(tarball, `ioredis@${packages.ioredis}`);
  return { project, addedBytes: (await project.installedBytes()) - before };
}

describe("the articles example, with only the package's name changed", () => {
  it('passes its own tests on Nest 11, TypeORM 0.3 and ioredis 5', async () => {
    const { project } = await example;
    expect(await project.versionOf('@nestjs/core')).toMatch(/^11\./);
    expect(await project.versionOf('typeorm')).toMatch(/^0\.3\./);
    expect(await project.versionOf('ioredis')).toMatch(/^5\./);

    const env = { ...(await freshStores()).env, API_TOKEN: 'token' };
    expect(await project.run('npm', ['test'], env)).toMatch(/^# pass 4\n# fail 0$/m);
  });

  it('grows by at most 14 MB, ioredis included', async () => {
    const { addedBytes } = await example;
    process.stderr.write(`The core and ioredis added ${(addedBytes / 1e6).toFixed(1)} MB.\n`);
    expect(addedBytes).toBeGreaterThan(0);
    expect(addedBytes).toBeLessThanOrEqual(14_000_000);
  });
});

describe.each(STACKS)('on Nest $nest', ({ major, packages }) => {
  it('installs beside the pinned versions, and passes the type check', async () => {
    const host = await hosts.get(major);
    for (const [name, version] of Object.entries(packages)) {
      expect([name, await host.versionOf(name)]).toEqual([name, version]);
    }
  });

  it(`passes the host's own tests in ${packages.jest ? "Jest's default set-up" : 'node:test'}`, async () => {
    const host = await hosts.get(major);
    const { env } = await freshStores();
    const [printed, passed] = packages.jest
      ? [await runInJest(host, major, env), `${OWN_TESTS} passed, ${OWN_TESTS} total`]
      : [await runInNode(host, env), `# pass ${OWN_TESTS}\n# fail 0`];
    expect(printed).toContain(passed);
  });

  describe.each(RUNS)('with $adapter, $format and $database', (how) => {
    let app, redis, database;
    const get = (path, headers) => app.http.get(path, headers);
    const post = (path) => app.http.send('POST', path);
    const save = (id, title, topic = 'sea') =>
      app.http.send('PUT', `/notes/${id}`, { title, topic });
    const localHit = (path) =>
      waitFor(async () => {
        const reply = await get(path);
        return reply.detail === 'local' && reply;
      });
    /** Reads a topic until the same load has answered twice. */
    const cachedTopic = (name) =>
      eventually(async () => {
        const topic = (await get(`/topics/${name}`)).json();
        expect((await get(`/topics/${name}`)).json()).toEqual(topic);
        return topic;
      });

    beforeAll(async () => {
      const stores = await freshStores(how.database);
      ({ redis, database } = stores);
      app = await HostApp.start(await hosts.get(major), how, stores.env);
    });

    it("boots before the host's modules, with no warning", () => {
      const warnings = app.logs.split('Listening on')[0].split('\n').filter(Boolean);
      expect(warnings.filter((line) => !isOfABusyMachine(line))).toEqual([]);
    });

    it('serves a cached route with an ETag, and shows a write at once', async () => {
      expect((await get('/notes/1')).status).toBe(404);
      expect((await get('/notes/one')).status).toBe(400);
      expect((await save(1, 'Tides')).status).toBe(200);
      const hit = await localHit('/notes/1');
      expect(hit.json()).toEqual({ id: 1, topic: 'sea', title: 'Tides' });
      expect(hit.headers).toMatchObject({
        'content-type': 'application/json; charset=utf-8',
        'server-timing': expect.stringMatching(/total;dur=\d/),
      });
      const ifChanged = { 'if-none-match': hit.headers.etag };
      expect(await get('/notes/1', ifChanged)).toMatchObject({ status: 304, text: '' });

      await save(1, 'Waves');
      expect((await get('/notes/1', ifChanged)).json().title).toBe('Waves');
    });

    it('answers local hits ahead of the pipeline on Fastify only', async () => {
      await eventually(async () => {
        const { headers } = await localHit('/notes/1');
        expect(headers['x-pipeline']).toBe(how.adapter === 'Fastify' ? undefined : 'yes');
        expect(headers.ratelimit).toMatch(/^"plenty"/);
      });
    });

    it("reloads a method's list after another program's write", async () => {
      expect((await cachedTopic('sky')).notes).toEqual([]);
      await database.query("INSERT INTO notes VALUES (2, 'sky', 'Clouds')");
      await eventually(async () => {
        expect((await cachedTopic('sky')).notes).toEqual([
          { id: 2, topic: 'sky', title: 'Clouds' },
        ]);
      });
    });

    it('shows a transaction that commits, and none that rolls back', async () => {
      expect((await cachedTopic('land')).exists).toBe(false);
      expect((await post('/topics/land')).status).toBe(201);
      expect((await get('/topics/land')).json().exists).toBe(true);

      expect((await post('/topics/banned')).status).toBe(409);
      expect(await database.query('SELECT name FROM topics')).toEqual([{ name: 'land' }]);
    });

    it('notices a write to a table without triggers', async () => {
      expect((await cachedTopic('moon')).exists).toBe(false);
      expect((await app.http.send('PUT', '/topics/moon')).status).toBe(200);
      expect((await get('/topics/moon')).json().exists).toBe(true);
    });

    it('refuses a client over its quota', async () => {
      expect((await get('/scarce')).status).toBe(200);
      expect(await get('/scarce')).toMatchObject({
        status: 429,
        headers: { 'retry-after': expect.stringMatching(/^\d+$/) },
      });
    });

    it('reports its health and its metrics', async () => {
      expect((await get('/health')).json()).toMatchObject({
        status: 'ok',
        details: { redis: { status: 'up' }, traffic: { status: 'up' } },
      });
      expect((await get('/metrics')).text).toMatch(/^breakwater_\w+\{cache="note".*\} [1-9]/m);
    });

    it.each([
      ['killed', 'kill', 'start'],
      ['frozen', 'freeze', 'resume'],
    ])(
      'reads and writes while Redis is %s, and uses it again afterwards',
      async (title, fail, mend) => {
        const redisHealth = async () => (await get('/health')).json().details.redis;
        await localHit('/notes/1');
        await redis[fail]();
        try {
          expect((await save(1, title)).status).toBe(200);
          expect((await get('/notes/1')).json().title).toBe(title);
          await eventually(async () => {
            expect(await redisHealth()).toMatchObject({ message: 'disconnected' });
          });
          // A frozen server still accepts the client's new connections, the first within 50 ms.
          for (const since = performance.now(); performance.now() - since < 300;) {
            expect(await redisHealth()).toMatchObject({ message: 'disconnected' });
          }
          expect((await get('/health')).status).toBe(200);
        } finally {
          await redis[mend]();
        }

        await eventually(async () => expect(await redisHealth()).toEqual({ status: 'up' }));
        expect((await get('/notes/1')).json().title).toBe(title);
        let id = title === 'killed' ? 1000 : 2000;
        await eventually(async () => {
          expect((await get(`/notes/${id++}`)).headers['cache-status']).toContain('; stored;');
        });
        await waitFor(async () => (await redis.call('PUBSUB', 'SHARDCHANNELS')).length === 1);
      },
    );

    it('refuses a write whose lock is held', async () => {
      expect((await post('/notes/7/hold')).status).toBe(201);
      expect((await save(7, 'Late')).status).toBe(409);
      expect((await save(8, 'Free')).status).toBe(200);
    });

    it('gives its locks back at shutdown, and leaves nothing running', async () => {
      expect(await redis.call('KEYS', '*:lock:note:7')).toHaveLength(1);
      app.http.close();
      expect(await app.terminate()).toBe(0);
      expect(await redis.call('KEYS', '*:lock:note:7')).toEqual([]);
    });
  });
});
