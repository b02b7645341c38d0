import { join } from 'node:path';
import type { Env, Instance, Stack } from './breakwater.js';

export interface Contender {
  name: string;
  env?: Env;
  script?: string;
}

/** Takes back what the rig changes for its experiments. */
const DEFAULTS: Env = {
  THROTTLE_READ_LIMIT: undefined,
  THROTTLE_WRITE_LIMIT: undefined,
  BINLOG: undefined,
  AUDIT_PER_SECOND: undefined,
};

export function breakwater(name: string, env: Env = {}): Contender {
  return { name, env: { ...DEFAULTS, ...env } };
}

function peer(name: string, file: string): Contender {
  return { name, script: join(import.meta.dirname, 'peers', file) };
}

export const BREAKWATER = breakwater('Breakwater');
export const FAST_PATH = breakwater('Breakwater, FAST_PATH=on', { FAST_PATH: 'on' });
export const EMPTY = peer('empty Nest handler', 'empty.js');
export const BENTOCACHE = peer('bentocache', 'bentocache.js');
export const CACHE_MANAGER = peer('cache-manager', 'cache-manager.js');

export async function start(stack: Stack, contender: Contender, env: Env = {}): Promise<Instance> {
  const instance = await stack.addInstance({ ...contender.env, ...env }, contender.script);
  if (!contender.script) await instance.trusted();
  return instance;
}
