import { randomUUID } from 'node:crypto';
import { readdir, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { leaveWill } from './last-will.js';

export interface FolderLock {
  release(): Promise<void>;
}

/**
 * Claims a folder for this process, or returns undefined while another has it.
 *
 * Each contender writes its claim first and looks for others second, so of two that race at least
 * one sees the other. Both may step back; both never go on. A dead process's claim does not count.
 */
export async function lockFolder(folder: string): Promise<FolderLock | undefined> {
  const mine = `lock.${process.pid}.${randomUUID()}`;
  const path = join(folder, mine);
  await writeFile(path, '');
  const revoke = leaveWill('rm -f "$1"', path);
  const release = (): Promise<void> => rm(path, { force: true }).then(revoke);

  const claims = (await readdir(folder)).filter((name) => /^lock\.\d+\./.test(name));
  if (!claims.some((name) => name !== mine && isAlive(Number(name.split('.')[1])))) {
    return { release };
  }
  await release();
  return undefined;
}

function isAlive(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}
