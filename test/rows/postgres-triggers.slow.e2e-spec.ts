import { valueTag } from '../../src/lib/core/log/row-tags.js';
import { DataSource, EntitySchema } from 'typeorm';
import { fold } from '../../src/lib/core/log/spellings.js';
import { queryableOf } from '../../src/lib/stores/database/queryable.js';
import { readTriggers } from '../../src/lib/rows/triggers/installed-triggers.js';
import { installTriggers, POSTGRES_TABLES, replaceTriggers, watch } from '../../src/lib/index.js';
import { atEndOfFile, waitFor } from '../support/index.js';
import { describeOnPgBouncer, startPgBouncer, startPostgres } from '../support/postgres.js';
import { boot, sessionOn, watchedDatabase } from '../support/postgres-triggers.js';

const BLOG = `
  CREATE TABLE "User" (id int PRIMARY KEY);
  CREATE TABLE "Post" (
    id int PRIMARY KEY, "authorId" int REFERENCES "User" ON DELETE CASCADE ON UPDATE CASCADE,
    rank float8, views int DEFAULT 0, body json
  );
  CREATE TABLE notes (id int PRIMARY KEY, post int REFERENCES "Post" ON DELETE SET NULL);
  INSERT INTO "User" VALUES (1), (2), (3);
  INSERT INTO "Post" VALUES (1, 1, 1), (2, 1, 2), (3, 2, 0.1);
  INSERT INTO notes VALUES (1, 1);`;
const posts = watch('Post', { by: ['authorId'] });
const notes = watch('notes', { by: ['post'] });
const ranked = watch('Post', { by: ['authorId'], onlyWhenChanged: ['rank', 'body'] });
const by = (...authors) => authors.map((author) => `@post:authorId=${author}`);
let server, database, pool;
const sql = async (text, parameters) => (await pool.query(text, parameters)).rows;

beforeAll(async () => {
  server = await startPostgres();
  database = await server.createDatabase();
  pool = sessionOn(database.url);
  await sql('CREATE ROLE writer LOGIN');
});

describe('a statement adds one outbox row with its old and new values:', () => {
  let blog;
  beforeAll(async () => (blog = await watchedDatabase(pool, BLOG, [posts, notes])));
  beforeEach(() => sql('BEGIN'));
  afterEach(() => sql('ROLLBACK'));

  it.each([
    ['INSERT INTO "Post" VALUES (4, 2), (5, 3), (6, NULL)', [by(2, 3)]],
    ['UPDATE "Post" SET "authorId" = 3 WHERE id < 3', [by(1, 3)]],
    ['DELETE FROM "Post" WHERE id > 1', [by(1, 2)]],
    ['INSERT INTO "Post" VALUES (3, 3) ON CONFLICT (id) DO UPDATE SET "authorId" = 3', [by(2, 3)]],
    [`COPY "Post" (id, "authorId") FROM PROGRAM 'echo 4,3' CSV`, [by(3)]],
    ['WITH gone AS (DELETE FROM "Post" WHERE id = 3 RETURNING id) SELECT * FROM gone', [by(2)]],
    ['DELETE FROM "User" WHERE id = 1', [by(1), ['@notes:post=1']]],
    ['UPDATE "User" SET id = 9 WHERE id = 2', [by(2, 9)]],
    ['TRUNCATE notes', [['@notes']]],
    ['TRUNCATE "User" CASCADE', [['@post'], ['@notes']]],
    ['SET LOCAL session_replication_role = replica; DELETE FROM notes', [['@notes:post=1']]],
    ['CREATE VIEW shown AS TABLE notes; DELETE FROM shown', [['@notes:post=1']]],
    ['UPDATE "Post" SET views = 1 WHERE false', []],
    ['INSERT INTO "Post" VALUES (1, 1) ON CONFLICT DO NOTHING', []],
  ])('%s', async (statement, expected) => {
    const asText = (rows) => rows.map(String).toSorted();
    expect(asText(await blog.recordOf(statement))).toEqual(asText(expected));
  });

  it('MERGE, with a row for each kind of change', async () => {
    // MERGE came with version 15.
    if (Number.parseInt(server.program.version) < 15) return;
    const rows = await blog.recordOf(`
      MERGE INTO "Post" p USING (VALUES (1), (3), (4)) v(id) ON p.id = v.id
      WHEN MATCHED AND v.id = 1 THEN UPDATE SET views = 1 WHEN MATCHED THEN DELETE
      WHEN NOT MATCHED THEN INSERT VALUES (v.id, 3)`);
    expect(rows.flat().toSorted()).toEqual(by(1, 2, 3));
  });

  it('and past 500 rows, the wide tag', async () => {
    const insert = 'INSERT INTO "Post" SELECT id, 3 FROM generate_series($1::int, $2) id';
    const update = 'UPDATE "Post" SET views = 1 WHERE id BETWEEN 1001 AND $1';
    expect(await blog.recordOf(insert, [1001, 1500])).toEqual([by(3)]);
    expect(await blog.recordOf(insert, [1501, 2001])).toEqual([['@post']]);
    expect(await blog.recordOf(update, [1500])).toEqual([by(3)]);
    expect(await blog.recordOf(update, [1501])).toEqual([['@post']]);
  });
});

it('records every row of a cascade that loops through partitions, by two foreign keys', async () => {
  const schema = `
    CREATE TABLE nodes (
      id int PRIMARY KEY, parent int REFERENCES nodes ON DELETE CASCADE ON UPDATE CASCADE,
      link int REFERENCES nodes ON DELETE SET NULL
    ) PARTITION BY RANGE (id);
    CREATE TABLE low PARTITION OF nodes FOR VALUES FROM (0) TO (3);
    CREATE TABLE high PARTITION OF nodes DEFAULT;
    INSERT INTO nodes VALUES (1, NULL, NULL), (2, 1, NULL), (3, 2, NULL), (4, 3, NULL), (5, NULL, 4), (6, NULL, NULL);`;
  const { recordOf } = await watchedDatabase(pool, schema, [watch('nodes', { by: ['id'] })]);

  const rows = await recordOf('DELETE FROM low WHERE id = 1');

  expect(new Set(rows.flat())).toEqual(new Set([1, 2, 3, 4, 5].map((id) => `@nodes:id=${id}`)));
});

it('records the wide tag in place of values that are too long together', async () => {
  const words = await watchedDatabase(pool, 'CREATE TABLE words (word text)', [
    watch('words', { by: ['word'] }),
  ]);
  const insert = `INSERT INTO words SELECT n || repeat('水', 200) FROM generate_series(1, $1) n`;

  expect((await words.recordOf(insert, [100]))[0]).toHaveLength(100);
  expect(await words.recordOf(insert, [400])).toEqual([['@words']]);
});

describe('with onlyWhenChanged, an UPDATE', () => {
  const tags = (...authors) =>
    ['[authorId,body,rank]=', ...authors.map((one) => `authorId[authorId,body,rank]=${one}`)].map(
      (tag) => `@post:${tag}`,
    );

  it('counts only for the rows in which it changes one of those columns', async () => {
    const { recordOf } = await watchedDatabase(pool, BLOG, [ranked]);

    expect(await recordOf('UPDATE "Post" SET views = 1, rank = rank')).toEqual([]);
    expect(await recordOf('UPDATE "Post" SET rank = greatest(rank, 1)')).toEqual([tags(2)]);
    expect(await recordOf(`UPDATE "Post" SET body = '{}' WHERE id = 1`)).toEqual([tags(1)]);
    await recordOf('INSERT INTO "Post" SELECT id, 3 FROM generate_series(10, 999) id');
    expect(await recordOf('UPDATE "Post" SET views = 2')).toEqual([]);
    expect(await recordOf('UPDATE "Post" SET rank = 2')).toEqual([['@post']]);
  });

  it.each([
    ['a primary key', ''],
    ['none', 'ALTER TABLE "Post" DROP CONSTRAINT "Post_pkey" CASCADE'],
  ])('counts when two rows swap their values, in a table with %s', async (_, change) => {
    const { recordOf } = await watchedDatabase(pool, BLOG + change, [ranked]);

    expect(await recordOf('UPDATE "Post" SET rank = 3 - rank WHERE id < 3')).toEqual([tags(1)]);
  });

  it("counts for a change that the writer's session would round away", async () => {
    const { recordOf } = await watchedDatabase(pool, BLOG, [ranked]);
    await sql('SET extra_float_digits = -10');

    expect(await recordOf('UPDATE "Post" SET rank = rank + 1e-9 WHERE id = 3')).toEqual([tags(2)]);
  });

  it('always counts if another declaration of the table lacks the option', async () => {
    const { recordOf } = await watchedDatabase(pool, BLOG, [ranked, watch('Post')]);

    expect(await recordOf('UPDATE "Post" SET views = 1')).toEqual([[]]);
  });

  it('goes unrecorded, so the boot stops for declarations that need it', async () => {
    await watchedDatabase(pool, BLOG, [ranked]);
    const fewer = watch('Post', { onlyWhenChanged: ['rank'] });

    for (const wider of [watch('Post'), watch('Post', { onlyWhenChanged: ['views'] })]) {
      await expect(boot(pool, [wider])).rejects.toThrow(/only if it changes authorId, body, rank/);
    }
    expect((await boot(pool, [fewer])).warnings).toEqual([
      expect.stringContaining('made for other declarations'),
    ]);
  });
});

describe('values that PostgreSQL takes as equal have one tag:', () => {
  const ID = 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11';
  const TYPES = `
    CREATE EXTENSION citext SCHEMA other;
    CREATE TYPE mood AS ENUM ('Calm', 'rough');
    CREATE DOMAIN flag AS boolean;
    CREATE DOMAIN strict_flag AS flag NOT NULL;`;
  const LOOSE = `CREATE COLLATION loose (provider = icu, locale = 'und-u-ks-level1', deterministic = false);`;
  const samples = watch('samples', { by: ['value'] });
  const withColumn = (type, types = TYPES) =>
    watchedDatabase(pool, `${types} CREATE TABLE samples (value ${type})`, [samples]);

  it.each([
    ['smallint', [-7, ' -007 ', -7n]],
    ['bigint', ['9007199254740993', 9007199254740993n]],
    ['boolean', [true, 't', ' YES ', 1]],
    ['strict_flag', [false, 'off', '0']],
    ['text', ['Café 水']],
    ['varchar(300)', ['x'.repeat(300)]],
    ['char(8)', ['sea', 'sea  ']],
    ['other.citext', ['Sea', 'SEA']],
    ['mood', ['Calm']],
    ['uuid', [ID, ID.toUpperCase(), `{${ID}}`, ID.replaceAll('-', ''), ID.replace('ee', 'ee-')]],
    ['date', ['2026-02-03']],
    ['bytea', [Buffer.from([0, 92, 255]), new Uint8Array([0, 92, 255])]],
  ])('%s', async (type, spellings) => {
    const { recordOf } = await withColumn(type);
    const { tables } = await boot(pool, [samples]);
    await sql(`SET DateStyle = 'German'; SET bytea_output = escape; SET search_path = other`);

    const [recorded] = await recordOf('INSERT INTO public.samples VALUES ($1)', [spellings[0]]);

    expect(recorded).toEqual([expect.stringMatching(/^@samples:value=./)]);
    for (const value of spellings) {
      expect(await sql('SELECT FROM public.samples WHERE value = $1', [value])).toHaveLength(1);
      expect(tables.tagsOf([samples.where({ value })])).toEqual([
        valueTag('samples', 'value', recorded[0].slice('@samples:value='.length)),
      ]);
    }
  });

  it.each([
    ['numeric', 'numeric', ''],
    ['timestamptz', 'timestamp with time zone', ''],
    ['int[]', 'integer[]', ''],
    ['text COLLATE loose', 'text (loose)', LOOSE],
  ])('not so for %s, which the boot warns of', async (type, described, types) => {
    const { recordOf } = await withColumn(type, types);
    const { tables, warnings } = await boot(pool, [samples]);

    expect(warnings).toEqual([expect.stringContaining(`value is of type ${described}, so`)]);
    expect(tables.tagsOf([samples.where({ value: '1' })])).toEqual(['@samples:']);
    expect(await recordOf('INSERT INTO samples VALUES (NULL)')).toEqual([[]]);
  });

  it("all the letters that citext may join, which it does by a locale's lower case", async () => {
    const letters = Array.from({ length: 0xd7ff }, (_, code) =>
      String.fromCharCode(code + 1),
    ).filter((letter) => fold(letter) !== undefined);

    for (const locale of ['und', 'tr']) {
      const split = await sql(
        `SELECT array_agg(letter) FROM unnest($1::text[], $2::text[]) AS pair(letter, folded)
         GROUP BY lower(letter COLLATE "${locale}-x-icu") HAVING min(folded) <> max(folded)`,
        [letters, letters.map(fold)],
      );
      expect(split).toEqual([]);
    }
  });
});

describe("the triggers' function", () => {
  let blog;
  beforeEach(async () => {
    blog = await watchedDatabase(pool, BLOG, [posts]);
    await sql('GRANT ALL ON "Post" TO writer; GRANT ALL ON SCHEMA other TO writer');
  });

  it("needs no right of the writer's on the outbox, and uses no name of the writer's", async () => {
    await sessionOn(database.url, 'writer').query(`
      CREATE TEMP TABLE breakwater_outbox (LIKE public."Post");
      CREATE FUNCTION other.encode(bytea, text) RETURNS text LANGUAGE sql AS 'SELECT NULL';
      SET search_path = other, pg_catalog;
      INSERT INTO public."Post" VALUES (4, 3)`);

    expect(await blog.takeOutbox()).toEqual([by(3)]);
  });

  it('cannot be put on a table by another role', async () => {
    const [{ name }] = await readTriggers(queryableOf(pool));
    const borrow = `CREATE TABLE other.own ();
      CREATE TRIGGER own AFTER TRUNCATE ON other.own EXECUTE FUNCTION ${name}()`;

    await expect(sessionOn(database.url, 'writer').query(borrow)).rejects.toThrow(
      /permission denied for function/,
    );
  });

  it('is installed by the owner of the table, with the rights that the error names', async () => {
    const writer = sessionOn(database.url, 'writer');
    await sql(`ALTER TABLE notes OWNER TO writer; GRANT CREATE ON SCHEMA public TO writer;
      GRANT SELECT, INSERT, UPDATE ON breakwater_epoch TO writer`);
    await replaceTriggers(pool, []);
    await expect(installTriggers(writer, [notes])).rejects.toThrow(
      /permission denied.*Use the role that owns the watched tables/,
    );

    await sql('GRANT INSERT ON breakwater_outbox TO writer');
    await installTriggers(writer, [notes]);
    expect(await blog.recordOf('DELETE FROM notes')).toEqual([['@notes:post=1']]);
  });

  it.each(['DISABLE TRIGGER USER', 'ENABLE TRIGGER USER'])(
    'stops the boot after %s, until it is installed again',
    async (change) => {
      await sql(`ALTER TABLE "Post" ${change}`);
      await expect(boot(pool, [posts])).rejects.toThrow(/trigger on "Post" is disabled, or/);

      await installTriggers(pool, [posts]);
      expect((await boot(pool, [posts])).warnings).toEqual([]);
    },
  );

  it('stops the boot if the table was swapped for a copy, and then leaves the old table', async () => {
    await sql('ALTER TABLE "Post" RENAME TO old; CREATE TABLE "Post" (LIKE old)');
    await expect(boot(pool, [posts])).rejects.toThrow(/No triggers record the changes to "Post"/);

    await installTriggers(pool, [posts]);
    expect(await blog.recordOf('DELETE FROM old; INSERT INTO "Post" VALUES (1, 3)')).toEqual([
      by(3),
    ]);
  });

  it('stops the boot if its schema was renamed', async () => {
    await sql('DROP SCHEMA other; ALTER SCHEMA public RENAME TO other; SET search_path = other');

    await expect(boot(pool, [posts])).rejects.toThrow(/write to the outbox of another schema/);
  });
});

describe('partitions and inheritance children', () => {
  const FAMILIES = `
    CREATE TABLE events (id int, kind text) PARTITION BY RANGE (id);
    CREATE TABLE early PARTITION OF events FOR VALUES FROM (0) TO (10) PARTITION BY LIST (kind);
    CREATE TABLE other.earliest PARTITION OF early DEFAULT;
    CREATE TABLE late PARTITION OF events FOR VALUES FROM (10) TO (20);
    CREATE TABLE animals (kind text);
    CREATE TABLE pets (name text) INHERITS (animals);`;
  const declared = ['events', 'animals'].map((name) => watch(name, { by: ['kind'] }));
  let recordOf;
  beforeEach(async () => ({ recordOf } = await watchedDatabase(pool, FAMILIES, declared)));

  it('are recorded once, whichever of them a statement names', async () => {
    for (const [statement, tags] of [
      ["INSERT INTO events VALUES (1, 'a')", ['@events:kind=A']],
      ["UPDATE other.earliest SET kind = 'b'", ['@events:kind=A', '@events:kind=B']],
      ["UPDATE events SET id = 11, kind = 'c'", ['@events:kind=B', '@events:kind=C']],
      ['TRUNCATE late', ['@events']],
      ["INSERT INTO pets VALUES ('cat')", ['@animals:kind=CAT']],
      ['DELETE FROM animals', ['@animals:kind=CAT']],
    ]) {
      expect([statement, await recordOf(statement)]).toEqual([statement, [tags]]);
    }
  });

  it.each([
    ['by itself', (merge) => merge],
    ['in a function', (merge) => `DO $$ BEGIN ${merge}; END $$`],
    [
      'in a SQL function',
      (merge) => `CREATE FUNCTION update_all() RETURNS void LANGUAGE sql AS $$ ${merge} $$`,
      'SELECT update_all()',
    ],
    ['as a prepared statement', (merge) => `PREPARE move AS ${merge}`, 'EXECUTE move'],
  ])('record a MERGE that moves one of its rows, %s', async (_, first, ...more) => {
    await recordOf("INSERT INTO events VALUES (1, 'a'), (9, 'b')");
    const merge =
      'MERGE INTO events USING (SELECT 1) one ON true WHEN MATCHED THEN UPDATE SET id = id + 1';

    for (const statement of [first(merge), ...more]) await sql(statement);

    expect(await recordOf('SELECT 1')).toEqual([['@events']]);
  });

  it("still record only the rows of a function's UPDATE", async () => {
    await recordOf("INSERT INTO events VALUES (1, 'a')");

    expect(await recordOf('DO $$ BEGIN UPDATE events SET id = 11; END $$')).toEqual([
      ['@events:kind=A'],
    ]);
  });

  it('do not fit triggers that were made without regard to MERGE', async () => {
    const statements = (await readTriggers(queryableOf(pool))).map((one) =>
      one.sql.replace(/ *IF TG_OP = 'UPDATE' THEN\n +GET[^]*?END IF;\n/, ''),
    );
    await replaceTriggers(pool, statements);

    await expect(boot(pool, declared)).rejects.toThrow(/events miss a row that MERGE moves/);
  });

  it('that are new keep the table uncached, until the same statements have run again', async () => {
    const statements = (await readTriggers(queryableOf(pool))).map((one) => one.sql);
    await sql('CREATE TABLE newest PARTITION OF events DEFAULT');
    await expect(boot(pool, declared)).rejects.toThrow(/No triggers record the changes to newest/);

    await replaceTriggers(pool, statements);
    expect((await boot(pool, declared)).warnings).toEqual([]);
    expect(await recordOf("INSERT INTO newest VALUES (99, 'z')")).toEqual([['@events:kind=Z']]);
  });

  it('are refused if a write to an unwatched parent would change them', async () => {
    await expect(installTriggers(pool, [watch('late')])).rejects.toThrow(
      /A write to events changes rows of late.*Watch the topmost table/,
    );
    await sql('CREATE TABLE named (name text); ALTER TABLE pets INHERIT named');
    await expect(boot(pool, declared)).rejects.toThrow(/A write to named changes rows of pets/);
  });
});

describe('names', () => {
  const LONG = 'l'.repeat(63);
  const SCHEMA = `
    CREATE TABLE other."Bill" (id int, "ID" int); CREATE TABLE "a b" (); CREATE TABLE ${LONG} ();
    CREATE VIEW shown AS SELECT 1; CREATE MATERIALIZED VIEW kept AS SELECT 1;
    CREATE FOREIGN DATA WRAPPER nothing; CREATE SERVER nowhere FOREIGN DATA WRAPPER nothing;
    CREATE FOREIGN TABLE remote () SERVER nowhere;`;
  let recordOf;
  beforeAll(async () => ({ recordOf } = await watchedDatabase(pool, SCHEMA, [])));

  it.each([
    ['bill', /Did you mean other.Bill\? Letter case counts/],
    ['Bill', /not on the search_path needs its schema/],
    ['nothing', /no table nothing. Run your migrations/],
    ['shown', /shown is a view. Watch the tables that it reads/],
    ['kept', /kept is a view/],
    ['remote', /remote is a foreign table/],
    ['a b', /needs names of letters/],
  ])('the table %s is refused, with the reason', async (name, message) => {
    await expect(installTriggers(pool, [watch(name)])).rejects.toThrow(message);
  });

  it('may have a schema, quotes, 63 bytes, and a twin in another letter case', async () => {
    const declared = [watch('other."Bill"', { by: ['ID'] }), watch(LONG)];
    await installTriggers(pool, declared);

    expect((await boot(pool, declared)).warnings).toEqual([]);
    expect(await recordOf('INSERT INTO other."Bill" VALUES (1, 2)')).toEqual([
      ['@other.bill:ID=2'],
    ]);
    expect(await recordOf(`TRUNCATE ${LONG}`)).toEqual([[`@${LONG}`]]);
  });

  it('come from an entity only with a DataSource', async () => {
    const columns = { number: { name: 'id', type: 'int', primary: true } };
    const Bill = new EntitySchema({ name: 'Bill', tableName: 'Bill', schema: 'other', columns });
    const bills = watch(Bill, { by: ['number'] });
    await expect(installTriggers(pool, [bills])).rejects.toThrow(/With a pool, give the table's/);

    const dataSource = new DataSource({ type: 'postgres', url: database.url, entities: [Bill] });
    atEndOfFile(() => dataSource.destroy());
    await installTriggers(await dataSource.initialize(), [bills]);
    expect(await recordOf('INSERT INTO other."Bill" VALUES (7)')).toEqual([['@other.bill:id=7']]);
  });
});

describe('replacing the triggers', () => {
  const ours = async () => ({
    functions: (await sql("SELECT FROM pg_proc WHERE proname ~ '^breakwater_.*_[0-9a-f]{8}$'"))
      .length,
    triggers: (await sql("SELECT FROM pg_trigger WHERE tgname LIKE 'breakwater%'")).length,
  });
  beforeEach(() => watchedDatabase(pool, BLOG, [posts, notes]));

  it('may be repeated, by two instances at once, and starts an epoch', async () => {
    const before = await sql('TABLE breakwater_epoch');
    await sql('BEGIN');
    await installTriggers(pool, [ranked, notes]);

    const second = installTriggers(sessionOn(database.url), [ranked, notes]);
    await waitFor(async () => (await sql('SELECT FROM pg_locks WHERE NOT granted')).length > 0);
    await Promise.all([second, sql('COMMIT')]);

    expect(await ours()).toEqual({ functions: 2, triggers: 8 });
    expect(await sql('TABLE breakwater_epoch')).not.toEqual(before);
  });

  it('removes the functions of tables that are no longer watched, or are gone', async () => {
    await sql('DROP TABLE notes');
    await replaceTriggers(pool, []);

    expect(await ours()).toEqual({ functions: 0, triggers: 0 });
  });

  it('leaves alone those of an app that has its own outbox in another schema', async () => {
    await sql(`SET search_path = other; ${POSTGRES_TABLES} CREATE TABLE notes (post int)`);
    await installTriggers(pool, [notes]);

    expect(await ours()).toEqual({ functions: 3, triggers: 12 });
    await sql('INSERT INTO notes VALUES (1)');
    expect(await sql('TABLE other.breakwater_outbox')).toHaveLength(1);
  });

  it('is refused without the outbox, since no write would be recorded', async () => {
    await sql('DROP TABLE breakwater_outbox');

    await expect(installTriggers(pool, [posts])).rejects.toThrow(
      /Add SetUpBreakwaterOnPostgres1798500000001 .* `npx breakwater setup`/,
    );
  });
});

describeOnPgBouncer('behind PgBouncer', () => {
  it('the triggers are installed, checked and fired', async () => {
    const { takeOutbox } = await watchedDatabase(pool, BLOG, []);
    const pooled = sessionOn((await startPgBouncer(server)).urlFor(database));

    await installTriggers(pooled, [posts]);
    await pooled.query('DELETE FROM "Post" WHERE id = 3');

    expect((await boot(pooled, [posts])).warnings).toEqual([]);
    expect(await takeOutbox()).toEqual([by(2)]);
  });
});
