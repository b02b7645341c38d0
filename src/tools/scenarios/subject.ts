import type { Reply, Database, Instance, QueryLog, Sample } from '../rig/index.js';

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

/** `new` is what MySQL holds and `old` is any other value, both served with no stale mark. */
export type Saw = 'new' | 'old' | 'marked' | 'error';

export type Answers = Record<Saw | 'reads', number>;

/** `name` is the one that the product has in MySQL. */
export function judge(reply: Reply, name: string): Saw {
  return judgeBy(reply, () => reply.json().name === name);
}

/** `showsWrite` is asked only about an answer that has data and no mark. */
export function judgeBy(reply: Reply, showsWrite: () => boolean): Saw {
  if (reply.status !== 200) return 'error';
  if (reply.detail === 'stale') return 'marked';
  return showsWrite() ? 'new' : 'old';
}

export function countAnswers(all: Saw[]): Answers {
  const answers = { reads: all.length, new: 0, old: 0, marked: 0, error: 0 };
  for (const saw of all) answers[saw]++;
  requireFewErrors(answers.error, answers.reads);
  return answers;
}
