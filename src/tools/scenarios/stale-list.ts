import { type Reply, type Stack, waitFor } from '../rig/index.js';
import { judgeBy } from './subject.js';
import { type Staleness, watchAnswers } from './watch.js';

/**
 * Every instance has a category's page cached, and then `write` puts a product into that category.
 * The page must have room for it.
 *
 *     reader: cache the page [1, 9] ................................ read: is 17 there?
 *     writer:                        commit 17, delete the key of 17
 */
export async function joinCachedPage(
  stack: Stack,
  category: string,
  write: () => Promise<Reply>,
): Promise<Staleness> {
  const readPage = (n: number): Promise<Reply> =>
    stack.instance(n).readList({ category, limit: 100 });
  for (const n of stack.instances.keys()) {
    await waitFor(async () => (await readPage(n)).detail === 'local');
  }

  const written = await write();
  if (written.status >= 300)
    throw new Error(`A write was answered ${written.status}: ${written.text}`);
  const { id } = written.json<{ id: string }>();
  const holdsIt = (page: Reply): boolean =>
    page.json<{ items: { id: string }[] }>().items.some((item) => item.id === id);
  return watchAnswers(Date.now(), readPage, (page) => judgeBy(page, () => holdsIt(page)));
}
