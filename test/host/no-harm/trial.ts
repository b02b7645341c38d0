// Runs workloads against two instances of the shop, and checks each answer against the model.
import { setTimeout as sleep } from 'node:timers/promises';
import { createBreakwaterTables, installTriggers } from '../../../src/lib/index.js';
import { Model } from './model.js';
import { keyOf, POOL_SIZE, startShop, watchedWith } from './shop.js';
import { HOT_IDS } from './workload.js';

const GIVE_UP_MS = 45_000;
const IMPORTED_SHELF = 9;
const DIALECTS = {
  mysql: { serial: 'INT AUTO_INCREMENT', sleep: 'SLEEP', lastId: 'LAST_INSERT_ID()' },
  postgres: { serial: 'SERIAL', sleep: 'pg_sleep', lastId: 'lastval()' },
};

export class Trial {
  #model = new Model();
  #turns = new Map();
  #version = 0;
  #nextImported = 100;

  /** `database` plays another program. Without `redis`, nothing of Breakwater's is installed. */
  static async start(type, database, redis) {
    const trial = Object.assign(new Trial(), { database, redis, sql: DIALECTS[type] });
    await database.query(
      'CREATE TABLE item (id INT PRIMARY KEY, shelf INT NOT NULL, version INT NOT NULL, label INT)',
    );
    await database.query('CREATE INDEX by_shelf ON item (shelf)');
    await database.query(`CREATE TABLE event (id ${trial.sql.serial} PRIMARY KEY, version INT)`);
    // Migrations run on a pool of their own, as a deploy script's do.
    trial.deploy = (await startShop(type, database.url)).dataSource;
    if (redis) await createBreakwaterTables(trial.deploy);
    await trial.replaceTriggers();
    const start = () => startShop(type, database.url, redis);
    trial.shops = [await start(), await start()];
    return trial;
  }

  /** Gives the steps that failed, never ended, or got an answer that no promise allows. */
  async run(steps) {
    const giveUp = sleep(GIVE_UP_MS, 'It never ended', { ref: false });
    const outcomes = steps.map(async (step) => {
      await sleep(step.atMs);
      const ending = this[step.kind](step).then(() => undefined, describe);
      const fault = await Promise.race([ending, giveUp]);
      return fault ? [`${JSON.stringify(step)}: ${fault}`] : [];
    });
    return (await Promise.all(outcomes)).flat();
  }

  /** Undoes what would keep the table uncached. */
  async mendSchema() {
    if (this.#label !== 'label') await this.renameColumn('another program');
    await this.replaceTriggers();
  }

  async read({ subject, waitMs, callers, ...reader }) {
    await all(callers, () => this.#ask(subject, waitMs, reader));
  }

  /** Half of the keys have been imported, and the others are about to be. */
  async burst({ keys, ...reader }) {
    const first = Math.max(100, this.#nextImported - keys / 2);
    await all(keys, (index) => this.#ask({ by: 'id', value: first + index }, 0, reader));
  }

  /** The row and its shelf are read just before and just after, when an old copy is most likely. */
  async write({ writer, id, shelf, ...reader }) {
    const subjects = [
      { by: 'id', value: id },
      { by: 'shelf', value: shelf ?? 1 },
    ];
    const readBoth = () => all(2, (index) => this.#ask(subjects[index], 0, reader));
    await readBoth();
    await this.#inTurn(id, () => {
      const { value, sql } = this.#change(id, shelf);
      return this.#model.record([this.#model.row(id)], value, writer, () =>
        this.#send(writer, sql),
      );
    });
    await readBoth();
  }

  /** Writes two watched tables, and reads through the cache before it commits or rolls back. */
  transaction({ instance, id, shelf, way, otherId, logsFirst, holdMs, commits }) {
    return this.#inTurn(id, async () => {
      const { dataSource, transaction } = this.shops[instance];
      const { value, sql } = this.#change(id, shelf);
      const runner = dataSource.createQueryRunner();
      try {
        // Its snapshot may be as old as this.
        const reader = { instance, way, isStrong: true, beganAt: performance.now() };
        await runner.startTransaction();
        if (logsFirst) await this.#logEvent(runner);
        await runner.query(sql);
        if (!logsFirst) await this.#logEvent(runner);
        await transaction.run(runner, async () => {
          for (const one of [id, otherId])
            await this.#ask({ by: 'id', value: one }, 0, { ...reader, own: { id, value } });
        });
        await sleep(holdMs);
        const commit = () => runner.commitTransaction();
        if (commits) await this.#model.record([this.#model.row(id)], value, instance, commit);
      } finally {
        if (runner.isTransactionActive) await runner.rollbackTransaction();
        await runner.release();
      }
    });
  }

  async fullPool({ instance, seconds }) {
    await all(POOL_SIZE, () => this.#send(instance, `SELECT ${this.sql.sleep}(${seconds})`));
  }

  import({ writer, rows }) {
    const ids = Array.from({ length: rows }, () => this.#nextImported++);
    const value = { shelf: IMPORTED_SHELF, version: ++this.#version };
    const values = ids.map((id) => `(${id}, ${value.shelf}, ${value.version})`);
    const sql = `INSERT INTO item (id, shelf, version) VALUES ${values.join()}`;
    const timelines = ids.map((id) => this.#model.row(id));
    return this.#model.record(timelines, value, writer, () => this.#send(writer, sql));
  }

  migration({ writer, change }) {
    return this.#inTurn('schema', () => this[change](writer));
  }

  renameColumn(writer) {
    const [from, to] = [this.#label, this.#label === 'label' ? 'caption' : 'label'];
    const columns = this.#model.columns.latest.with(3, to);
    return this.#alter(writer, `RENAME COLUMN ${from} TO ${to}`, columns);
  }

  addColumn(writer) {
    const { latest } = this.#model.columns;
    const name = `extra${latest.length}`;
    return this.#alter(writer, `ADD COLUMN ${name} INT`, [...latest, name]);
  }

  /** The next deploy watches one more column, or one less. */
  async replaceTriggers() {
    if (!this.redis) return;
    this.watchesMore = !this.watchesMore;
    const tables = [
      ...watchedWith(this.#label),
      ...(this.watchesMore ? watchedWith('version') : []),
    ];
    await installTriggers(this.deploy, tables);
  }

  /** As a schema tool does, which does not know Breakwater's tables. */
  async recreateTables(writer) {
    if (!this.redis) return;
    for (const table of ['outbox', 'log', 'epoch', 'instances'])
      await this.#send(writer, `DROP TABLE breakwater_${table}`);
    await sleep(300);
    await createBreakwaterTables(this.deploy);
  }

  get #label() {
    return this.#model.columns.latest[3];
  }

  async #ask(subject, waitMs, { way, beganAt = performance.now(), ...reader }) {
    const rows = await this.shops[reader.instance].read(
      way,
      keyOf(subject, waitMs),
      reader.isStrong,
    );
    const ids = subject.by === 'id' ? [subject.value] : HOT_IDS;
    this.#model.check(subject, ids, rows, { ...reader, beganAt, endedAt: performance.now() });
  }

  #change(id, wanted) {
    const exists = this.#model.row(id).latest !== null;
    if (exists && wanted === null) return { value: null, sql: `DELETE FROM item WHERE id = ${id}` };
    const [shelf, version] = [wanted ?? 1, ++this.#version];
    const sql = exists
      ? `UPDATE item SET shelf = ${shelf}, version = ${version} WHERE id = ${id}`
      : `INSERT INTO item (id, shelf, version) VALUES (${id}, ${shelf}, ${version})`;
    return { value: { shelf, version }, sql };
  }

  async #logEvent(runner) {
    const version = ++this.#version;
    await runner.query(`INSERT INTO event (version) VALUES (${version})`);
    const [{ id }] = await runner.query(`SELECT ${this.sql.lastId} AS id`);
    // A plain SELECT would take a snapshot. MySQL then fails the transaction if `item` gains a column.
    const rows = await runner.query(`SELECT version FROM event WHERE id = ${id} FOR UPDATE`);
    if (rows[0]?.version !== version) throw new Error(`The last id, ${id}, is not the event's`);
  }

  #alter(writer, change, columns) {
    const alter = () => this.#send(writer, `ALTER TABLE item ${change}`);
    return this.#model.record([this.#model.columns], columns, writer, alter);
  }

  #send(writer, sql) {
    return (this.shops[writer]?.dataSource ?? this.database).query(sql);
  }

  /** The writes of one row take turns, so that the model knows their order. */
  #inTurn(name, work) {
    const turn = (this.#turns.get(name) ?? Promise.resolve()).then(work, work);
    this.#turns.set(name, turn);
    return turn;
  }
}

function describe(error) {
  return error.query ? `${error}, in ${error.query.trim().slice(0, 60)}` : String(error);
}

/** Like `Promise.all`, but it leaves nothing running when it rejects. */
async function all(count, start) {
  const results = await Promise.allSettled(Array.from({ length: count }, (_, at) => start(at)));
  const failures = results.filter(({ status }) => status === 'rejected');
  if (failures.length > 0) throw new Error(`${failures.length} of ${count}: ${failures[0].reason}`);
}
