import { spawn } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { mkdir, rm, writeFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { lockFolder } from './folder-lock.js';
import { findPrograms } from './programs.js';

/** Installs a conda-forge package into the user's cache, once, and returns its `bin` folder. */
export async function installFromConda(
  spec: string,
  folders: string[],
  cacheHome = process.env.XDG_CACHE_HOME || join(homedir(), '.cache'),
): Promise<string> {
  const cache = join(cacheHome, 'breakwater');
  const prefix = join(cache, spec.replace('=', '-'));
  const complete = join(prefix, '.complete');
  if (existsSync(complete)) return join(prefix, 'bin');

  const [conda] = ['micromamba', 'mamba', 'conda'].flatMap((name) => findPrograms([name], folders));
  if (!conda) throw new Error('micromamba, mamba and conda are all missing');
  await mkdir(cache, { recursive: true });
  let lock = await lockFolder(cache);
  if (!lock) process.stderr.write('Waiting for another installation to end\n');
  // At uneven times, or two that stepped back for each other would meet again.
  while (!lock) lock = await sleep(randomInt(100, 500)).then(() => lockFolder(cache));
  try {
    if (!existsSync(complete)) {
      await create(conda, prefix, spec);
      await writeFile(complete, '');
    }
    return join(prefix, 'bin');
  } finally {
    await lock.release();
  }
}

async function create(conda: string, prefix: string, spec: string): Promise<void> {
  process.stderr.write(`Installing ${spec} from conda-forge into ${prefix}\n`);
  await rm(prefix, { recursive: true, force: true });
  const args = ['create', '--yes', '--prefix', prefix, '--override-channels', '-c', 'conda-forge'];
  const [code] = await once(spawn(conda, [...args, spec], { stdio: ['ignore', 2, 2] }), 'close');
  if (code !== 0) throw new Error(`${conda} could not install ${spec}`);
}
