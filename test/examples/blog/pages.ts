// Which writes may make a page a miss. It is worked out from the tables' rows before and after the
// write, and uses nothing of the library's.
import type { BlogDatabase } from './blog-database.js';
import { changedRows, type Rows, type Table } from './rows.js';

/** Without values, it matches every row. */
type Condition = [table: Table, column?: string, values?: (string | number)[]];

export interface Page {
  path: string;
  /** Takes the page's uncached answer, or nothing for a 404. */
  conditions(answer): Condition[];
}

const pluck = (rows, property: string) => rows?.map((row) => row[property]);

export function pagesOf(names: string[]): Page[] {
  const named = names.flatMap((name): Page[] => [
    {
      path: `/articles/${name}`,
      conditions: (article) => [
        ['articles', 'slug', [name]],
        ['users', 'id', article && [article.authorId]],
        ['article_tags', 'article_id', article && [article.id]],
        ['tags', 'id', pluck(article?.tags, 'id')],
      ],
    },
    {
      path: `/tags/${name}`,
      conditions: (tag) => [
        ['tags', 'name', [name]],
        ['article_tags', 'tag_id', tag && [tag.id]],
        ['articles', 'id', pluck(tag?.articles, 'id')],
        ['users', 'id', pluck(tag?.articles, 'authorId')],
      ],
    },
    {
      path: `/users/${name}`,
      conditions: (user) => [
        ['users', 'name', [name]],
        ['articles', 'author_id', user && [user.id]],
      ],
    },
  ]);
  return [...named, { path: '/tags', conditions: () => [['tags'], ['article_tags']] }];
}

export function mayBeMiss(
  conditions: Condition[],
  [before, after]: [Rows, Rows],
  { isSameName, hasExactTriggers }: BlogDatabase,
  truncated: Table[],
): boolean {
  const changed = changedRows(before, after);
  // On MySQL a trigger names the rows of one cascade. From a user to the links to tags it takes two,
  // and there the trigger records a change to the whole table.
  const authorIsGone = before.articles.some(
    (article) => !after.users.some(({ id }) => id === article.author_id),
  );
  return conditions.some(([table, column, values]) => {
    if (table === 'article_tags' && authorIsGone && !hasExactTriggers) return true;
    if (truncated.includes(table)) return true;
    return changed[table].some(
      (row) => !values || values.some((value) => isSameName(String(value), String(row[column!]))),
    );
  });
}
