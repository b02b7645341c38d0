// What the SQL in change-tables.ts does, on plain arrays, so that a seed can choose the order of
// every statement and every reply. The SQL itself is tested on MySQL, in test/consistency.
import { tagsOfRow } from '../../src/lib/core/log/outbox.js';
import { subjectOf } from '../../src/lib/core/log/tags.js';

export const PAGE_ROWS = 8;
export const KEYS = ['a', 'b', 'c', 'd'];
/** Two caches of two keys, each with a table of the same name. */
export const cacheOf = (key) => (key < 'c' ? 'thing' : 'other');
export const keyTagOf = (key) => `${cacheOf(key)}:${key}`;
export const rowTagOf = (key) => `@${keyTagOf(key)}`;

export class ModelDatabase {
  state = {
    values: Object.fromEntries(KEYS.map((key) => [key, 0])),
    epoch: 'epoch-0',
    nextId: 1,
    outbox: [],
    log: [{ position: 1, token: 'token0', createdAt: 0, tags: '[]' }],
  };
  /** The true history: every value that each key has had, and from when until when. */
  readonly truth = Object.fromEntries(KEYS.map((key) => [key, [{ value: 0, until: Infinity }]]));
  /** Transactions that began before a restore do not survive it. */
  restores = 0;
  /** Until then the log takes no row, so that the outbox's rows grow old. */
  lockedUntil = 0;
  private serial = 0;

  constructor(private readonly clock) {}

  /** Whether the key had this value at any moment since that time. */
  had(key, value, since) {
    return this.truth[key].some((past) => past.value === value && past.until >= since);
  }

  change(keys) {
    for (const key of keys) this.setValue(key, ++this.serial);
  }

  /** The id is taken at the INSERT, which may be long before the COMMIT. */
  newOutboxRow(changes, tags = null) {
    return { id: String(this.state.nextId++), createdAt: this.clock.now(), changes, tags };
  }

  /** A write that names its tags by itself, as a trigger does. */
  record(keys, tags) {
    this.change(keys);
    this.state.outbox.push(this.newOutboxRow('[]', JSON.stringify(tags)));
  }

  changeEpoch() {
    this.state.epoch = `epoch-${++this.serial}`;
  }

  restore(backup) {
    this.restores++;
    for (const key of KEYS) this.setValue(key, backup.values[key]);
    this.state = backup;
  }

  snapshot(fromPosition, logRows, outboxRows, except) {
    const { epoch, outbox, log } = this.state;
    const aged = (row) => ({
      ...row,
      createdAt: String(row.createdAt),
      ageMs: this.clock.now() - row.createdAt,
    });
    const rows = log.filter(({ position }) => position >= fromPosition).slice(0, logRows);
    const isRead = (row) => !except || tagsOfRow(row).some((tag) => !except.has(subjectOf(tag)));
    return {
      server: 'one',
      epoch,
      outbox: outbox.filter(isRead).slice(0, outboxRows).map(aged),
      log: rows.map(aged),
    };
  }

  firstPage() {
    return this.snapshot(0, 0, PAGE_ROWS).outbox;
  }

  appendToLog(previous, tags) {
    if (this.clock.now() < this.lockedUntil) throw new Error('The log is locked');
    const { log } = this.state;
    if (!this.isLogged(previous) || log.at(-1).position !== previous.position) return undefined;
    const place = { position: previous.position + 1, token: `token${++this.serial}` };
    log.push({ ...place, createdAt: this.clock.now(), tags });
    return place;
  }

  removeFromOutbox(rows, logged) {
    if (!this.isLogged(logged)) return;
    this.state.outbox = this.state.outbox.filter(
      (row) => !rows.some(({ id, createdAt }) => id === row.id && +createdAt === row.createdAt),
    );
  }

  pruneLog(kept) {
    if (!this.isLogged(kept)) return;
    this.state.log = this.state.log.filter(({ position }) => position >= kept.position);
  }

  startAgain() {
    this.changeEpoch();
  }

  isLogged({ position, token }) {
    return this.state.log.some((row) => row.position === position && row.token === token);
  }

  private setValue(key, value) {
    this.truth[key].at(-1).until = this.clock.now();
    this.truth[key].push({ value, until: Infinity });
    this.state.values[key] = value;
  }
}
