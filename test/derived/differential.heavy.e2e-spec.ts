// Compares a bare decorator with the database itself. A trial is one query after one step of writes.
// For a long run: TRIALS=100000 SEED=7 npx jest differential
import { seededRandom } from '../../src/tools/rig/index.js';
import { stopApps } from '../support/host-app.js';
import { describeOnEachServer, setUp, startBareApp } from './bare-app.js';
import { randomSql, SCHEMA, TABLES } from './random-sql.js';

const TRIALS = Number(process.env.TRIALS ?? 3000);
const SEED = Number(process.env.SEED ?? 1);
const QUERIES_AT_ONCE = 20;

afterEach(stopApps);

describeOnEachServer('derived dependencies', (freshDatabase, server) => {
  /** Where MySQL takes two texts for equal, it may give either. */
  const fold = (text) =>
    server === 'postgres'
      ? text
      : text.toLowerCase().replace(/é/g, 'e').replace(/ß|ss/g, 's').replace(/ "/g, '"');
  const inOrder = (rows) => rows.map((row) => fold(JSON.stringify(row))).toSorted();

  it(`gives no stale value in ${TRIALS} trials, with seed ${SEED}`, async () => {
    const database = await freshDatabase();
    for (const statement of SCHEMA) await database.query(statement);
    await setUp(database, Object.keys(TABLES), { hot: ['users.karma'] });
    const dice = seededRandom(SEED);
    const random = randomSql(dice, server);
    const attempt = (sql) => database.query(sql).catch(() => undefined);

    /** Tries writes until one has changed its table. */
    async function write() {
      for (;;) {
        const { table, sql } = random.write();
        const content = async () => inOrder(await database.query(`SELECT * FROM ${table}`)).join();
        const before = await content();
        if ((await attempt(sql)) && (await content()) !== before) return sql;
      }
    }
    for (let rows = 0; rows < 60; rows++) await write();
    const bare = await startBareApp(database);
    await bare.settle();

    /** Some queries are not valid on this server, and most of those that find no row never will. */
    async function newQuery() {
      for (;;) {
        const query = random.query();
        const rows = await bare.query(...query).catch(() => undefined);
        if (rows && (rows.length > 0 || dice() < 0.2)) return query;
      }
    }
    const live = [];
    /** MySQL 8.4 fails a few valid queries on some rows, with an error of its storage engine. */
    const unlessServerFails = (error) =>
      error.code === 'ER_GET_ERRNO' ? undefined : Promise.reject(error);
    const forAll = (read) =>
      Promise.all(live.map(({ query }) => read(...query).catch(unlessServerFails)));

    /** Two writes race with the loads, and one comes between a query and its probes. */
    async function loadDuringWrites() {
      const writes = [random.write().sql, random.write().sql, random.write().sql];
      let between;
      bare.hooks.afterQuery = () => (between ??= attempt(writes[0]));
      await Promise.all([forAll(bare.rows), attempt(writes[1]), attempt(writes[2])]);
      bare.hooks.afterQuery = undefined;
      await bare.probesEnded();
      return writes;
    }
    async function loadThenWrite() {
      await forAll(bare.rows);
      await bare.probesEnded();
      return [await write()];
    }

    const counts = { trials: 0, hits: 0, changed: 0, afterOneWrite: 0, hitsOfWrittenTable: 0 };
    while (counts.trials < TRIALS) {
      live.splice(0, 2);
      while (live.length < QUERIES_AT_ONCE) live.push({ query: await newQuery() });
      const writes = await (dice() < 0.25 ? loadDuringWrites() : loadThenWrite());

      bare.hooks.ran.length = 0;
      const [cached, actual] = await Promise.all([forAll(bare.rows), forAll(bare.query)]);
      const written = writes.length === 1 && /(?:INTO|UPDATE|FROM) (\w+)/.exec(writes[0])[1];
      for (const [index, one] of live.entries()) {
        if (!cached[index] || !actual[index]) continue;
        const [{ query }, rows] = [one, inOrder(actual[index])];
        expect({ query, writes, rows: inOrder(cached[index]) }).toEqual({ query, writes, rows });
        const isHit = !bare.hooks.ran.includes(query[0]);
        const readsWritten = query[0].includes(` ${written} t`);
        counts.trials++;
        counts.hits += Number(isHit);
        counts.changed += Number(one.rows !== undefined && one.rows !== rows.join());
        counts.afterOneWrite += Number(readsWritten);
        counts.hitsOfWrittenTable += Number(readsWritten && isHit);
        one.rows = rows.join();
      }
    }

    if (process.env.TRIALS) console.log(server, counts, bare.explain().notStored);
    // The writes must matter, and a cache that depended on whole tables must fail.
    expect(counts.changed / counts.trials).toBeGreaterThan(0.04);
    expect(counts.hitsOfWrittenTable / counts.afterOneWrite).toBeGreaterThan(0.1);
  }, 3_600_000);
});
