// Which writes may make a page a miss. It is worked out from the tables' rows before and after the
// write, and uses nothing of the library's.
import type { BlogDatabase } from './blog-database.js';
import { changedRows, type Row, type Rows, type Table } from './rows.js';

/** Without a column, it matches every row. It has no values if the page does not exist. */
type Condition = [table: Table, column?: string, values?: (string | number)[]];

export interface Page {
  path: string;
  /** Takes the page's uncached answer, or nothing for a 404. */
  conditions(this: void, answer): Condition[];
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

/** The foreign keys that delete the rows of a watched table. */
const CASCADES: [parent: Table, child: Table, column: string][] = [
  ['users', 'articles', 'author_id'],
  ['articles', 'article_tags', 'article_id'],
  ['tags', 'article_tags', 'tag_id'],
];

export function mayBeMiss(
  conditions: Condition[],
  [before, after]: [Rows, Rows],
  database: BlogDatabase,
  truncated: Table[],
): boolean {
  const changed = changedRows(before, after);
  const lostRows = (table: Table) =>
    before[table].some((row) => !after[table].some(({ id }) => id === row.id));
  return conditions.some(([table, column, values = column ? [] : undefined]) => {
    if (truncated.includes(table) || matches(changed[table], column, values, database)) return true;
    if (database.hasExactTriggers) return false;
    // On MySQL a cascade fires no trigger, and the parent's trigger knows only the foreign key. From a
    // user to the links to tags it takes two cascades, and there it knows nothing.
    if (table === 'article_tags' && lostRows('users')) return true;
    return CASCADES.some(
      ([parent, child, key]) =>
        child === table && lostRows(parent) && (column !== key || values!.some(isGone(parent))),
    );
  });

  function isGone(table: Table) {
    return (value: string | number) => !after[table].some(({ id }) => id === value);
  }
}

/**
 * The same for a blog that lists these conditions in `dependsOn`, and watches with `exactCascades`.
 * Such a list takes its ids from the result, so a page that does not exist depends on whole tables.
 */
export function missesByHand(
  conditions: Condition[],
  [before, after]: [Rows, Rows],
  database: BlogDatabase,
  truncated: Table[],
): boolean {
  const changed = changedRows(before, after);
  // Even then, MySQL's triggers name the rows of only one cascade.
  const authorIsGone = before.articles.some(
    (article) => !after.users.some(({ id }) => id === article.author_id),
  );
  return conditions.some(([table, column, values]) => {
    if (table === 'article_tags' && authorIsGone && !database.hasExactTriggers) return true;
    return truncated.includes(table) || matches(changed[table], column, values, database);
  });
}

function matches(
  rows: Row[],
  column: Condition[1],
  values: Condition[2],
  { isSameName }: BlogDatabase,
): boolean {
  return rows.some(
    (row) => !values || values.some((value) => isSameName(String(value), String(row[column!]))),
  );
}
