import type { BlogDatabase } from './blog-database.js';

const TABLES = ['users', 'tags', 'articles', 'article_tags'] as const;

export type Table = (typeof TABLES)[number];
export type Row = Record<string, string | number>;
export type Rows = Record<Table, Row[]>;

/** The ids are far above those that a sequence gives out during the tests. */
const FIRST_ROWS = [
  'DELETE FROM users',
  'DELETE FROM tags',
  `INSERT INTO users (id, name) VALUES (9001, 'cafe'), (9002, 'Résumé'), (9003, 'TIDES')`,
  `INSERT INTO tags (id, name) VALUES (9011, 'Café'), (9012, 'resume'), (9013, 'tides')`,
  `INSERT INTO articles (id, slug, title, body, author_id) VALUES
     (9021, 'CAFE', 'One', 'Text', 9001),
     (9022, 'résumé', 'Two', 'Text', 9002),
     (9023, 'Tides', 'Three', 'Text', 9002)`,
  `INSERT INTO article_tags (article_id, tag_id) VALUES (9021, 9011), (9022, 9011), (9022, 9012)`,
];

/** The caches are not emptied: to them, these are writes like any other. */
export async function resetRows(database: BlogDatabase): Promise<void> {
  for (const sql of FIRST_ROWS) await database.query(sql);
}

export async function readRows(database: BlogDatabase): Promise<Rows> {
  const read = async (table: Table) => [
    table,
    await database.query(`SELECT * FROM ${table} ORDER BY 1, 2`),
  ];
  return Object.fromEntries(await Promise.all(TABLES.map(read)));
}

/** A row that was updated is there twice: as it was, and as it is. */
export function changedRows(before: Rows, after: Rows): Rows {
  const onlyIn = (rows: Row[], others: Row[]): Row[] =>
    rows.filter((row) => !others.some((other) => JSON.stringify(other) === JSON.stringify(row)));
  const changed = TABLES.map((table) => [
    table,
    [...onlyIn(before[table], after[table]), ...onlyIn(after[table], before[table])],
  ]);
  return Object.fromEntries(changed);
}
