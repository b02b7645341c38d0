import { readFile } from 'node:fs/promises';
import { arch, availableParallelism, cpus, release, totalmem, type } from 'node:os';
import type { ServerProgram } from '../../cli/launcher/programs.js';
import type { Stack } from '../rig/index.js';
import type { Machine } from './report.js';

const NAMES = { mysql: 'MySQL', mariadb: 'MariaDB', redis: 'Redis', valkey: 'Valkey' };

export async function describeMachine(stores: Stack, loadAverage: number): Promise<Machine> {
  const manifest = await readFile(new URL('../../../../package.json', import.meta.url), 'utf8');
  const nameOf = ({ flavour, version }: ServerProgram): string => `${NAMES[flavour]} ${version}`;
  return {
    cores: availableParallelism(),
    processor: cpus()[0]?.model.trim() ?? arch(),
    memory: `${Math.round(totalmem() / 2 ** 30)} GiB`,
    system: `${type()} ${release()} ${arch()}`,
    loadAverage,
    breakwater: `Breakwater ${(JSON.parse(manifest) as { version: string }).version}`,
    node: `Node ${process.versions.node}`,
    mysql: nameOf(stores.mysql.program),
    redis: nameOf(stores.redis.program),
  };
}
