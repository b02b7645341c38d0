import type { Reply } from '../rig/index.js';
import { requireFewErrors } from './subject.js';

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
