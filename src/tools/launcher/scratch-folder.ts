import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { leaveWill } from './last-will.js';

export interface Folder {
  path: string;
  release(): Promise<void>;
}

/** A temporary folder that goes away when it is released, or when this process ends. */
export async function scratchFolder(name: string): Promise<Folder> {
  const path = await mkdtemp(join(tmpdir(), `breakwater-${name}-`));
  // The pause lets the server that writes here die first.
  const revoke = leaveWill('sleep 1; rm -rf "$1"', path);
  return {
    path,
    async release() {
      await rm(path, { recursive: true, force: true });
      revoke();
    },
  };
}
