import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { ensureBuilt, waitFor } from '../../../test/support/index.js';
import { isPortFree } from './ports.js';

const PARENT = `
  const { startRedis } = await import(process.argv[1]);
  const redis = await startRedis();
  redis.freeze();
  console.log(JSON.stringify({ port: redis.port, folder: redis.folder.path }));`;

describe('a frozen private server', () => {
  beforeAll(ensureBuilt);

  it.each(['SIGINT', 'SIGKILL'])('and its folder go when the parent dies of %s', async (signal) => {
    const launcher = join(import.meta.dirname, '../../../dist/src/tools/launcher/redis-server.js');
    const parent = spawn(process.execPath, ['--input-type=module', '-e', PARENT, launcher]);
    const { port, folder } = JSON.parse(await once(parent.stdout, 'data'));
    expect([await isPortFree(port), existsSync(folder)]).toEqual([false, true]);
    parent.kill(signal);
    await waitFor(async () => (await isPortFree(port)) && !existsSync(folder));
  });
});
