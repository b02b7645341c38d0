// What the SQL in change-tables.ts does, on plain arrays, so that a seed can choose the order of
// every statement and every reply. The SQL itself is tested on MySQL, in test/faults/log*.

export const KEYS = ['a', 'b', 'c', 'd'];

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

  changeEpoch() {
    this.state.epoch = `epoch-${++this.serial}`;
  }

  restore(backup) {
    this.restores++;
    for (const key of KEYS) this.setValue(key, backup.values[key]);
    this.state = backup;
  }

  snapshot(fromPosition, logRows, outboxRows) {
    const { epoch, outbox, log } = this.state;
    const aged = (row) => ({
      ...row,
      createdAt: String(row.createdAt),
      ageMs: this.clock.now() - row.createdAt,
    });
    const rows = log.filter(({ position }) => position >= fromPosition).slice(0, logRows);
    return {
      server: 'one',
      epoch,
      outbox: outbox.slice(0, outboxRows).map(aged),
      log: rows.map(aged),
    };
  }

  appendToLog(previous, tags) {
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
