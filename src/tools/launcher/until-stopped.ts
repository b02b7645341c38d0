import { existsSync, readFileSync } from 'node:fs';

const MAX_WAIT_MS = 1000;
const NEVER_NOTIFIED = new Int32Array(new SharedArrayBuffer(4));

/**
 * Blocks until a SIGSTOP has taken effect. Linux gives the signal to one thread, which then stops
 * the others. On a busy machine, those can answer requests until that thread gets its turn.
 */
export function untilStopped(pid: number): void {
  const file = `/proc/${pid}/status`;
  const giveUpAt = performance.now() + MAX_WAIT_MS;
  // Our child's file stays even if it dies, until our event loop has run again.
  while (existsSync(file) && performance.now() < giveUpAt) {
    if (/^State:\s+[TZ]/m.test(readFileSync(file, 'utf8'))) return;
    Atomics.wait(NEVER_NOTIFIED, 0, 0, 1);
  }
}
