import { existsSync, readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { freshRedis } from '../../../test/support/index.js';
import { isPortFree } from './ports.js';

describe('a private Redis', () => {
  it('listens on loopback only, with the arguments it was given', async () => {
    const { client } = await freshRedis({ args: ['--maxmemory', '2mb'] });
    expect(await client.config('GET', 'bind')).toEqual(['bind', '127.0.0.1']);
    expect(await client.config('GET', 'maxmemory')).toEqual(['maxmemory', '2097152']);
  });

  it('answers nothing while frozen, and everything once resumed', async () => {
    const redis = await freshRedis();
    await redis.client.ping();
    redis.freeze();
    const ping = redis.client.ping();
    expect(await Promise.race([ping, sleep(100, 'silence')])).toBe('silence');
    redis.resume();
    expect(await ping).toBe('PONG');
  });

  it('comes back on its port with its last snapshot', async () => {
    const redis = await freshRedis();
    await redis.client.set('key', 'saved');
    await redis.client.save();
    await redis.client.set('key', 'lost');
    await redis.restart();
    expect(await redis.client.get('key')).toBe('saved');
  });

  it('runs as a Sentinel', async () => {
    const primary = await freshRedis();
    const config = `sentinel monitor main 127.0.0.1 ${primary.port} 1\n`;
    const { client } = await freshRedis({ config, args: ['--sentinel'] });
    const address = await client.call('SENTINEL', 'get-master-addr-by-name', 'main');
    expect(address).toEqual(['127.0.0.1', String(primary.port)]);
  });

  it('leaves no port or folder behind, even when stopped while frozen', async () => {
    const redis = await freshRedis();
    redis.freeze();
    await redis.stop();
    expect(await isPortFree(redis.port)).toBe(true);
    expect(existsSync(redis.folder.path)).toBe(false);
  });
});

const describeOnLinux = process.platform === 'linux' ? describe : describe.skip;

describeOnLinux('a private Redis on Linux', () => {
  it('has stopped when freeze returns', async () => {
    const redis = await freshRedis();
    for (let n = 0; n < 200; n++) {
      redis.freeze();
      const status = readFileSync(`/proc/${redis.pid}/status`, 'utf8');
      redis.resume();
      expect(status).toMatch(/^State:\s+T/m);
    }
  });
});
