import { LocalCache } from '../../src/lib/core/avalanche/local-cache.js';
import { Memory } from '../../src/lib/core/copies/memory.js';
import { SingleFlight } from '../../src/lib/core/breakdown/single-flight.js';
import { hit, toContent } from '../../src/lib/core/copies/copy.js';
import { Freshness } from '../../src/lib/core/log/freshness.js';
import { Handover } from '../../src/lib/core/log/handover.js';
import { Heartbeat } from '../../src/lib/core/log/heartbeat.js';
import { History } from '../../src/lib/core/log/history.js';
import { Mover } from '../../src/lib/core/log/mover.js';
import { Outbox } from '../../src/lib/core/log/outbox.js';
import { PendingWrites } from '../../src/lib/core/log/pending-writes.js';
import { Recovery } from '../../src/lib/core/log/recovery.js';
import { Timing } from '../../src/lib/core/log/timing.js';
import { WritePath } from '../../src/lib/core/write.js';
import { Transactions } from '../../src/lib/transactions/transactions.js';
import { Switches } from '../../src/lib/support/defences.js';
import { cacheOf, keyTagOf, PAGE_ROWS, rowTagOf } from './model-database.js';

export const tagsOf = (key) => [keyTagOf(key), rowTagOf(key)];
const FOREVER = { expiresAt: Infinity, usableUntil: Infinity };
const STATEMENTS =
  'snapshot firstPage appendToLog removeFromOutbox pruneLog changeEpoch startAgain';

/**
 * The real check, history, pending writes, heartbeat, mover, write path, local cache and flights.
 * No delete and no message ever arrives, and no copy expires, so only the log keeps it right.
 */
export class SimulatedInstance {
  frozenUntil = 0;
  /** When its last acknowledged write of each key committed. */
  readonly wroteAt = {};
  /** Small, so that it forgets all the time. */
  readonly history = new History({ rows: 8, tags: 6 });

  /** `removeRule` may replace methods of the parts, to see the simulation fail. */
  constructor(
    private readonly world,
    removeRule,
  ) {
    const { history } = this;
    const { clock, database } = world;
    const timing = new Timing({});
    const switches = new Switches();
    const caches = { get: () => ({ parseKey: String }), find: () => undefined };
    const deadBus = { onChange: () => undefined, publish: async () => undefined };
    const tables = {
      pageRows: PAGE_ROWS,
      addToOutbox: async (open, ...row) => open.insert(...row),
    };
    for (const name of STATEMENTS.split(' ')) {
      tables[name] = (...args) => this.ask(() => database[name](...args));
    }

    const pending = new PendingWrites(history, timing, clock);
    // The check gets views of its own, so that a rule can be taken from it alone.
    const [checkedHistory, checkedPending] = [history, pending].map((part) => Object.create(part));
    const freshness = new Freshness(checkedHistory, checkedPending, timing, clock, switches);
    const runner = { run: (work) => this.inTransaction(work) };
    const outbox = new Outbox(tables, switches);
    const writes = new WritePath(runner, outbox, pending, caches, deadBus, switches);
    const mover = new Mover(tables, history, writes, timing);
    const recovery = new Recovery(tables, history, pending, freshness, clock);
    const handover = new Handover(tables, history, clock);
    const parts = [history, pending, freshness, mover, recovery, handover];
    const shared = { freshness, clock, memory: new Memory() };
    const local = new LocalCache({ localMaxBytes: 1e6, localTtlMs: Infinity }, shared);
    Object.assign(this, {
      pending,
      checkedHistory,
      checkedPending,
      freshness,
      recovery,
      handover,
      heartbeat: new Heartbeat(tables, ...parts, timing, clock),
      transactions: new Transactions(writes, {}, outbox, pending, {}, caches, {}),
      local,
      flights: new SingleFlight({ tagsOf, timeoutMs: 700 }, local, shared),
    });
    removeRule?.(this);
  }

  async write(keys) {
    const open = await this.transactions.run(async (tx) => {
      tx.connection.keys = keys;
      for (const key of keys) tx.invalidate(cacheOf(key), key);
      return tx.connection;
    });
    for (const key of keys) this.wroteAt[key] = Math.max(open.committedAt, this.wroteAt[key] ?? 0);
  }

  /** Plain SQL on a table that has triggers. */
  async writeRow(key) {
    const { database, clock } = this.world;
    const committedAt = await this.ask(() => {
      database.record([key], [rowTagOf(key)]);
      return clock.now();
    });
    this.freshness.noteOwnWrite(() => [`@${cacheOf(key)}`]);
    this.wroteAt[key] = Math.max(committedAt, this.wroteAt[key] ?? 0);
  }

  /** The steps of the read path that decide whether a copy is served. */
  async read(key, consistency) {
    const reader = this.freshness.clientReader(consistency);
    // The read path's guess at the tags may be wrong.
    const likelyTags = this.world.dice.pick([tagsOf(key), [], undefined]);
    if (this.freshness.isBehind(reader, likelyTags))
      await this.heartbeat.beat().catch(() => undefined);
    const local = this.local.fresh(key, reader);
    if (local) return local.answer;
    const flight = this.flights.join(key, reader);
    const shared = await flight?.result;
    if (shared && this.flights.suits(shared, reader, flight)) return shared.answer;
    return (await this.flights.start(key, () => this.fly(key, reader)).result).answer;
  }

  async load(key) {
    const stamped = this.freshness.beforeQuery(tagsOf(key));
    return { ...stamped, ...(await this.query(key)) };
  }

  async query(key) {
    const value = await this.ask(() => this.world.database.state.values[key]);
    return { content: toContent(JSON.stringify(value)), ...FOREVER };
  }

  private async fly(key, reader) {
    const entry = await this.ask(() => this.world.redis[key]);
    const cached = entry && { ...entry, queriedAt: -Infinity };
    if (cached && this.freshness.check(cached, reader) === 'ahead') await this.heartbeat.beat();
    const passes = cached && this.freshness.check(cached, reader) === 'current';
    const copy = passes ? cached : await this.load(key);
    if (!passes) await this.ask(() => (this.world.redis[key] = copy));
    this.local.keep(key, copy, reader.at);
    const answer = passes ? hit(copy, 'redis') : { ...copy.content, source: 'origin' };
    return { answer, stamped: copy, query: passes ? undefined : copy };
  }

  private async inTransaction(work) {
    const { database, clock } = this.world;
    const { restores } = database;
    const open = { insert: (...row) => (open.row = database.newOutboxRow(...row)).id };
    const result = await work(open);
    const commit = () => {
      if (database.restores !== restores) throw new Error('The connection is gone');
      database.change(open.keys);
      database.state.outbox.push(open.row);
      open.committedAt = clock.now();
    };
    return this.ask(commit).then(
      () => ({ kind: 'committed', result }),
      (cause) => ({ kind: 'unknown', result, cause }),
    );
  }

  /** The store acts at one step of the simulation, and its reply arrives, or is lost, at another. */
  private async ask(statement) {
    await this.world.turnOf(this);
    const reply = statement();
    await this.world.turnOf(this);
    if (this.world.dice.chance(0.02)) throw new Error('The reply was lost');
    return reply;
  }
}
