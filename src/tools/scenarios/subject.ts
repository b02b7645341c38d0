import type { Database, Instance, QueryLog, Sample } from '../rig/index.js';

export type Member = Pick<Instance, 'read' | 'patch' | 'proxies' | 'kill'>;

/**
 * What a scenario acts on: instances of any service that reads and changes `/products/:id`, each
 * behind proxies of its own. A proxied `Stack` is one. No scenario looks inside the cache.
 */
export interface Subject {
  instances: Member[];
  /** Wraps around. */
  instance(index: number): Member;
  database: Database;
  countQueries(): Promise<QueryLog>;
}

/** A service that answers nothing loads nothing and is never stale, which would prove nothing. */
export function requireFewErrors(errors: number, requests: number): void {
  if (!(errors < requests / 2)) throw new Error(`${errors} of ${requests} requests failed`);
}

export function requireAnswers(samples: Pick<Sample, 'status'>[], status = 200): void {
  requireFewErrors(samples.filter((sample) => sample.status !== status).length, samples.length);
}
