import { readFileSync } from 'node:fs';
import type { Instance } from '../rig/index.js';
import { type History, now } from './history.js';

const TICK_MS = 25;
/** A timer is always a little late. */
const LEAST_STALL_MS = 2;

/**
 * Notes what a busy machine takes, until the signal aborts: each time that the checker's event loop
 * is late, and each time that an instance is ready to run and is given no core. An instance that
 * blocks its own event loop is running, so that is never noted.
 */
export function watchStalls(instances: Instance[], signal: AbortSignal): History['stalls'] {
  const stalls: History['stalls'] = [];
  const waited = new Map<number, number>();
  let dueMs = now() + TICK_MS;
  const note = (ms: number, instance?: number): void => {
    const endMs = now();
    if (ms >= LEAST_STALL_MS) stalls.push({ instance, startMs: endMs - ms, endMs });
  };
  const timer = setInterval(() => {
    note(now() - dueMs);
    dueMs = now() + TICK_MS;
    for (const [index, { pid }] of instances.entries()) {
      if (pid === undefined) continue;
      const totalMs = waitedForCoreMs(pid);
      note(totalMs - (waited.get(pid) ?? totalMs), index);
      waited.set(pid, totalMs);
    }
  }, TICK_MS);
  signal.addEventListener('abort', () => clearInterval(timer));
  return stalls;
}

/** The main thread's time in the run queue so far. Only Linux tells, and only while it lives. */
function waitedForCoreMs(pid: number): number {
  try {
    return Number(readFileSync(`/proc/${pid}/schedstat`, 'utf8').split(' ')[1]) / 1e6;
  } catch {
    return 0;
  }
}
