import fc from 'fast-check';
import type { BlogDatabase } from './blog-database.js';
import type { BlogInstance } from './blog-instance.js';
import type { Rows, Table } from './rows.js';

/** Rows and instances are chosen by their place in a list, so that few writes find nothing to do. */
export interface Write {
  kind: keyof typeof KINDS;
  instance: number;
  user: number;
  tag: number;
  article: number;
  name: string;
  tagNames: string[];
}

/** What one write has to work with. */
type Tools = ReturnType<typeof toolsFor>;

// An UPDATE that changes nothing still fires a trigger, and comparing rows would not show it. So
// each UPDATE here sets a text that is new, or leaves out the rows that it would not change.
const KINDS = {
  'app: register': ({ app, name, text }) => app('POST', '/users', { name, bio: text }),
  'app: edit a bio': ({ app, user, text }) =>
    app('PUT', `/users/${user.id}`, { name: user.name, bio: text }),
  'app: rename a user': ({ app, user, name, text }) =>
    app('PUT', `/users/${user.id}`, { name, bio: text }),
  'app: delete a user': ({ app, user }) => app('DELETE', `/users/${user.id}`),
  'app: publish': ({ app, user, draft }) =>
    app('POST', '/articles', { ...draft, authorId: user.id }),
  'app: edit an article': ({ app, article, draft }) =>
    app('PUT', `/articles/${article.id}`, { ...draft, slug: article.slug }),
  'app: change only the tags': ({ app, article, draft }) =>
    app('PUT', `/articles/${article.id}`, { ...article, tags: draft.tags }),
  'app: delete an article': ({ app, article }) => app('DELETE', `/articles/${article.id}`),
  'app: rename a tag': async ({ app, tag, name }) => {
    if (name !== tag.name) await app('PUT', `/tags/${tag.id}`, { name });
  },
  'app: delete a tag': ({ app, tag }) => app('DELETE', `/tags/${tag.id}`),
  'app: comment and favour': async ({ app, article, user, text }) => {
    await app('POST', `/articles/${article.id}/comments`, { authorId: user.id, body: text });
    await app('POST', `/articles/${article.id}/favourites/${user.id}`);
  },
  'sql: add a tag': ({ sql, name }) => sql('INSERT INTO tags (name) VALUES (?)', name),
  'sql: rename a user': ({ sql, user, name, text }) =>
    sql('UPDATE users SET name = ?, bio = ? WHERE id = ?', name, text, user.id),
  'sql: change a slug': ({ sql, article, name, text }) =>
    sql('UPDATE articles SET slug = ?, title = ? WHERE id = ?', name, text, article.id),
  "sql: retitle an author's articles": ({ sql, user, text }) =>
    sql('UPDATE articles SET title = ? WHERE author_id = ?', text, user.id),
  'sql: give an article to another author': ({ sql, article, user, text }) =>
    sql('UPDATE articles SET author_id = ?, title = ? WHERE id = ?', user.id, text, article.id),
  'sql: tag an article': ({ sql, article, tag }) =>
    sql('INSERT INTO article_tags (article_id, tag_id) VALUES (?, ?)', article.id, tag.id),
  'sql: move an article to another tag': ({ sql, article, tag: { id } }) =>
    sql(
      'UPDATE article_tags SET tag_id = ? WHERE article_id = ? AND tag_id <> ?',
      id,
      article.id,
      id,
    ),
  'sql: empty a tag': ({ sql, tag }) => sql('DELETE FROM article_tags WHERE tag_id = ?', tag.id),
  'sql: delete by name': async ({ sql, name }) => {
    await sql('DELETE FROM articles WHERE slug = ?', name);
    await sql('DELETE FROM tags WHERE name = ?', name);
  },
  'sql: delete a user': ({ sql, user }) => sql('DELETE FROM users WHERE id = ?', user.id),
  'sql: truncate the links': ({ sql }) => sql('TRUNCATE article_tags'),
  'sql: truncate the tags': ({ sql }) => sql('TRUNCATE tags CASCADE'),
} satisfies Record<string, (tools: Tools) => Promise<void>>;

/** The tables that a write empties with TRUNCATE. Only PostgreSQL's triggers see that. */
const TRUNCATED: Partial<Record<Write['kind'], Table[]>> = {
  'sql: truncate the links': ['article_tags'],
  'sql: truncate the tags': ['tags', 'article_tags'],
};

export const truncatedBy = ({ kind }: Pick<Write, 'kind'>): Table[] => TRUNCATED[kind] ?? [];

export function anyWrite(names: string[], mostTablesTruncated: number): fc.Arbitrary<Write> {
  const place = fc.nat(59);
  const name = fc.constantFrom(...names);
  // Deletes are rarer, or most writes would meet empty tables.
  const kinds = (Object.keys(KINDS) as Write['kind'][])
    .filter((kind) => truncatedBy({ kind }).length <= mostTablesTruncated)
    .map((kind) => ({
      arbitrary: fc.constant(kind),
      weight: /delete|truncate/.test(kind) ? 1 : 2,
    }));
  return fc.record({
    kind: fc.oneof(...kinds),
    instance: place,
    user: place,
    tag: place,
    article: place,
    name,
    tagNames: fc.array(name, { maxLength: 2 }),
  });
}

/** A write may be refused, because its name is taken or its row is gone. */
export function perform(
  write: Write,
  rows: Rows,
  instances: BlogInstance[],
  database: BlogDatabase,
): Promise<void> {
  return KINDS[write.kind](toolsFor(write, rows, instances, database));
}

let texts = 0;
const NO_ROW = { id: 0, name: 'none', slug: 'none', title: 'None', body: 'None' };

function toolsFor(write: Write, rows: Rows, instances: BlogInstance[], database: BlogDatabase) {
  const { name, tagNames } = write;
  const text = `Text ${++texts}`;
  return {
    name,
    text,
    draft: { slug: name, title: text, body: text, tags: tagNames },
    user: rows.users[write.user % rows.users.length] ?? NO_ROW,
    tag: rows.tags[write.tag % rows.tags.length] ?? NO_ROW,
    article: rows.articles[write.article % rows.articles.length] ?? NO_ROW,
    async app(this: void, method: string, path: string, body?: object): Promise<void> {
      const { http } = instances[write.instance % instances.length];
      expect([200, 201, 404, 409]).toContain((await http.send(method, path, body)).status);
    },
    async sql(this: void, sql: string, ...values: unknown[]): Promise<void> {
      await database.query(sql, values).catch((error) => {
        if (!database.breaksConstraint(error)) throw error;
      });
    },
  };
}
