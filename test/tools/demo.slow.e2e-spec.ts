import { once } from 'node:events';
import { createServer } from 'node:net';
import { freePort, isPortFree } from '../../src/tools/launcher/ports.js';
import { run } from '../../src/tools/launcher/programs.js';
import {
  atEndOfFile,
  Demo,
  ensureBuilt,
  freshDatabase,
  freshFolder,
  freshRedis,
} from '../support/index.js';

function demoIn(data, env = {}) {
  const demo = new Demo(data, { env });
  atEndOfFile(() => demo.kill());
  return demo;
}

const curlLines = (demo) => demo.logs.replaceAll('\\\n', '').match(/curl .*/g);

const shell = async (line) =>
  (await run('sh', ['-c', line], { env: { PATH: process.env.PATH } })).stdout;

beforeAll(ensureBuilt);

describe('the demo, from its first start to its second', () => {
  let demo;
  beforeAll(async () => {
    demo = demoIn(await freshFolder());
    await demo.start();
  });

  it('prints curl lines that show MySQL, then the cache, then a change', async () => {
    const answers = [];
    for (const line of curlLines(demo)) answers.push(await shell(line));
    expect(answers).toEqual([
      expect.stringContaining('detail=origin'),
      expect.stringContaining('detail=local'),
      expect.stringMatching(/^HTTP\/1.1 200/),
      expect.stringContaining('"name":"Storm Lantern"'),
    ]);
  });

  it('keeps a second demo out of its folder', async () => {
    await expect(demoIn(demo.data).start()).rejects.toThrow(`Another demo is using ${demo.data}`);
  });

  it('stops its servers on Ctrl-C, and comes back with the same data and key', async () => {
    const key = /API key.*/.exec(demo.logs)[0];
    process.kill(demo.pid, 'SIGINT');
    expect(await demo.exited).toBe(0);
    expect(await Promise.all(demo.ports.map((port) => isPortFree(port)))).toEqual([
      true,
      true,
      true,
    ]);

    await demo.start();
    expect(demo.logs).toContain(key);
    expect(await shell(curlLines(demo)[0])).toContain('"name":"Storm Lantern"');
  });
});

describe('the demo', () => {
  it('names a port that is taken, before it starts anything', async () => {
    const port = await freePort();
    const squatter = createServer().listen(port, '127.0.0.1');
    atEndOfFile(() => squatter.close());
    await once(squatter, 'listening');
    const demo = demoIn(await freshFolder(), { PORT: String(port) });
    await expect(demo.start()).rejects.toThrow(`Port ${port} is in use`);
    expect(demo.logs).not.toContain('Starting');
  });

  it('uses the stores that it is given, seeds nothing and suggests no write', async () => {
    const [database, redis] = [await freshDatabase(), await freshRedis()];
    const env = { DATABASE_URL: database.url, REDIS_URL: redis.url, BINLOG: 'off' };
    const demo = demoIn(await freshFolder(), env);
    await demo.start();
    expect(demo.logs).not.toMatch(/Starting (MySQL|Redis)|PUT \S*http/);
    expect(await database.query('SELECT id FROM products')).toEqual([]);
    expect(await shell(curlLines(demo)[0])).toContain('"items":[]');
  });
});
