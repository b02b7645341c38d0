// What the promises allow, from the test's own notes of its writes. It knows nothing of the cache.
const BOUND_MS = 2000;
const FROM_THE_START = { sentAt: -Infinity, doneAt: -Infinity };

/** The states that something has had, oldest first. Its writes must not overlap. */
class Timeline {
  constructor(first) {
    this.states = [{ value: first, ...FROM_THE_START }];
  }

  get latest() {
    return this.states.at(-1).value;
  }

  /** From the newest state that the reader must see, to the newest that it can have seen. */
  allowedFor(mustSee, endedAt) {
    const since = this.states.slice(this.states.findLastIndex(mustSee));
    return since.filter(({ sentAt }) => sentAt <= endedAt).map(({ value }) => value);
  }
}

export class Model {
  columns = new Timeline(['id', 'shelf', 'version', 'label']);
  #rows = new Map();

  /** A row's value is `{ shelf, version }`, or `null` while it does not exist. */
  row(id) {
    if (!this.#rows.has(id)) this.#rows.set(id, new Timeline(null));
    return this.#rows.get(id);
  }

  /** `commit` makes the value visible at some moment between its start and its end. */
  async record(timelines, value, writer, commit) {
    const state = { value, writer, sentAt: performance.now(), doneAt: Infinity };
    for (const { states } of timelines) states.push(state);
    await commit().catch((error) => {
      for (const { states } of timelines) states.pop();
      throw error;
    });
    state.doneAt = performance.now();
  }

  /** Throws unless `rows` may be the answer. `ids` are the rows that could be in it. */
  check({ by, value }, ids, rows, { instance, isStrong, beganAt, endedAt, own }) {
    const isPastBound = ({ doneAt }) => doneAt < beganAt - BOUND_MS;
    const mustSee = (state) =>
      isStrong || state.writer === instance ? state.doneAt < beganAt : isPastBound(state);
    const refuse = (what, got, allowed) => {
      throw new Error(`${what} is ${JSON.stringify(got)}, not one of ${JSON.stringify(allowed)}`);
    };

    for (const id of new Set([...ids, ...rows.map((row) => row.id)])) {
      const states = own?.id === id ? [own.value] : this.row(id).allowedFor(mustSee, endedAt);
      const allowed = states.map((state) =>
        state && { id, ...state }[by] === value ? state.version : null,
      );
      const version = rows.find((row) => row.id === id)?.version ?? null;
      if (!allowed.includes(version)) refuse(`The version of row ${id}`, version, allowed);
    }

    // A change of the schema is no recorded write, so it has the bound even for a strong read.
    const shapes = this.columns.allowedFor(isPastBound, endedAt).map(String);
    for (const shape of rows.map((row) => String(Object.keys(row))))
      if (!shapes.includes(shape)) refuse('The list of columns', shape, shapes);
  }
}
