import { once } from 'node:events';
import { createServer } from 'node:net';
import { ManagedProcess } from '../../src/cli/launcher/managed-process.js';
import { freePort, isPortFree } from '../../src/cli/launcher/ports.js';
import { run } from '../../src/cli/launcher/programs.js';
import {
  atEndOfFile,
  breakwaterCommand,
  ensureBuilt,
  freshDatabase,
  freshFolder,
  freshRedis,
} from '../support/index.js';

class Demo extends ManagedProcess {
  constructor(
    readonly data,
    readonly env = {},
  ) {
    super();
    atEndOfFile(() => this.kill());
  }

  command() {
    // The last two lead to the servers that the launcher has already downloaded.
    const { HOME, XDG_CACHE_HOME } = process.env;
    const env = { PORT: '0', HOME, XDG_CACHE_HOME, ...this.env };
    return breakwaterCommand(['demo', '--count', '20', '--data', this.data], env);
  }

  isReady() {
    return this.logs.includes('Ctrl-C stops it');
  }

  get curlLines() {
    return this.logs.replaceAll('\\\n', '').match(/curl .*/g);
  }

  get ports() {
    return [...new Set(this.logs.match(/(?<=127\.0\.0\.1:)\d+/g))].map(Number);
  }
}

const shell = async (line) =>
  (await run('sh', ['-c', line], { env: { PATH: process.env.PATH } })).stdout;

beforeAll(ensureBuilt);

describe('the demo, from its first start to its second', () => {
  let demo;
  beforeAll(async () => {
    demo = new Demo(await freshFolder());
    await demo.start();
  });

  it('prints curl lines that show MySQL, then the cache, then a change', async () => {
    const answers = [];
    for (const line of demo.curlLines) answers.push(await shell(line));
    expect(answers).toEqual([
      expect.stringContaining('detail=origin'),
      expect.stringContaining('detail=local'),
      expect.stringMatching(/^HTTP\/1.1 200/),
      expect.stringContaining('"name":"Storm Lantern"'),
    ]);
  });

  it('keeps a second demo out of its folder', async () => {
    await expect(new Demo(demo.data).start()).rejects.toThrow(`Another demo is using ${demo.data}`);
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
    expect(await shell(demo.curlLines[0])).toContain('"name":"Storm Lantern"');
  });
});

describe('the demo', () => {
  it('names a port that is taken, before it starts anything', async () => {
    const port = await freePort();
    const squatter = createServer().listen(port, '127.0.0.1');
    atEndOfFile(() => squatter.close());
    await once(squatter, 'listening');
    const demo = new Demo(await freshFolder(), { PORT: String(port) });
    await expect(demo.start()).rejects.toThrow(`Port ${port} is in use`);
    expect(demo.logs).not.toContain('Starting');
  });

  it('uses the stores that it is given, seeds nothing and suggests no write', async () => {
    const [database, redis] = [await freshDatabase(), await freshRedis()];
    const env = { DATABASE_URL: database.url, REDIS_URL: redis.url, BINLOG: 'off' };
    const demo = new Demo(await freshFolder(), env);
    await demo.start();
    expect(demo.logs).not.toMatch(/Starting (MySQL|Redis)|PUT \S*http/);
    expect(await database.query('SELECT id FROM products')).toEqual([]);
    expect(await shell(demo.curlLines[0])).toContain('"items":[]');
  });
});
