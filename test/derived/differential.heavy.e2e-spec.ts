// Compares a bare decorator with the database itself. A trial is one query after one step of writes.
// For a long run: TRIALS=100000 SEED=7 npx jest differential
import { seededRandom } from '../../src/tools/rig/index.js';
import { stopApps } from '../support/host-app.js';
import { describeOnEachServer, setUp, startBareApp } from './bare-app.js';
import { randomSql, SCHEMA, TABLES } from './random-sql.js';

const TRIALS = Number(process.env.TRIALS ?? 4000);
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
    // A write that is refused, as for a duplicate key, is followed by another.
    const write = async () => {
      for (;;) {
        const sql = random.write();
        if (
          await database.query(sql).then(
            () => true,
            () => false,
          )
        )
          return sql;
      }
    };
    for (let rows = 0; rows < 60; rows++) await write();
    const bare = await startBareApp(database);
    await bare.settle();

    /** Some queries are not valid on this server. */
    async function newQuery() {
      for (;;) {
        const query = random.query();
        if (
          await bare.query(...query).then(
            () => true,
            () => false,
          )
        )
          return query;
      }
    }
    const queries = [];
    const counts = { trials: 0, hits: 0, changed: 0 };
    while (counts.trials < TRIALS) {
      queries.splice(0, 2);
      while (queries.length < QUERIES_AT_ONCE) queries.push({ query: await newQuery() });
      const loadAll = () => Promise.all(queries.map(({ query }) => bare.rows(...query)));
      const writes = [];
      if (dice() < 0.25) {
        // These race with the loads, and one comes between a query and its probes.
        const [between, ...racing] = [random.write(), random.write(), random.write()];
        const run = (sql) => (writes.push(sql), database.query(sql).catch(() => undefined));
        let written;
        bare.hooks.afterQuery = () => (written ??= run(between));
        await Promise.all([loadAll(), ...racing.map(run)]);
        bare.hooks.afterQuery = undefined;
        await bare.probesEnded();
      } else {
        await loadAll();
        await bare.probesEnded();
        writes.push(await write());
      }

      const runs = bare.hooks.runs;
      const [cached, actual] = await Promise.all([
        loadAll(),
        Promise.all(queries.map(({ query }) => bare.query(...query))),
      ]);
      for (const [index, one] of queries.entries()) {
        const rows = inOrder(actual[index]);
        const { query } = one;
        expect({ query, writes, rows: inOrder(cached[index]) }).toEqual({ query, writes, rows });
        counts.changed += Number(one.rows !== undefined && one.rows !== rows.join());
        one.rows = rows.join();
      }
      counts.trials += queries.length;
      counts.hits += queries.length - (bare.hooks.runs - runs);
    }

    if (process.env.TRIALS) console.log(server, counts, JSON.stringify(bare.explain(), null, 1));
    // Whole tables would give about half as many hits. And the writes must matter.
    expect(counts.hits / counts.trials).toBeGreaterThan(0.55);
    expect(counts.changed / counts.trials).toBeGreaterThan(0.02);
  }, 3_600_000);
});
