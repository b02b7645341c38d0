import { PRODUCT_LOAD, reached } from '../rig/index.js';
import type { Subject } from './subject.js';
import { rename, type Staleness, watch } from './watch.js';

export interface StaleRefillOptions {
  /** Neither this product nor the next may be cached. */
  id: number;
  /** What else happens, after the write, before the load returns. A pause makes it a slow load. */
  meanwhile?: () => Promise<unknown>;
}

export interface StaleRefill extends Staleness {
  loadMs: number;
}

/**
 * Needs two instances.
 *
 *     reader: miss, read v1 ...... (held at the proxy) ...... store v1
 *     writer:                commit v2, invalidate
 */
export async function staleRefill(
  subject: Subject,
  { id, meanwhile }: StaleRefillOptions,
): Promise<StaleRefill> {
  const reader = subject.instance(0);
  const hold = reader.proxies.mysql.holdReply(PRODUCT_LOAD);
  const startedAt = performance.now();
  const slowRead = reader.read(id).catch(() => undefined);
  await reached(hold);
  const write = await rename(subject.instance(1), id);
  await meanwhile?.();
  hold.release();
  const loadMs = performance.now() - startedAt;
  await slowRead;
  // The load may have outlived its request. One that starts now stores after it has.
  await reader.read(id + 1);
  return { loadMs, ...(await watch(subject.instances, write)) };
}
