import { setImmediate as nextTurn } from 'node:timers/promises';
import { Dice } from '../../src/tools/chaos/dice.js';
import { cacheOf, KEYS, keyTagOf, ModelDatabase, PAGE_ROWS, rowTagOf } from './model-database.js';
import { SimulatedInstance } from './simulated-instance.js';

const BOUND_MS = 2000;
const STEPS = 2500;

/** Three instances, a database and a Redis, whose every step a seed chooses. */
export class World {
  readonly staleAnswers = [];
  /** Times that an instance took the database for restored, although it never was. */
  falseAlarms = 0;
  readonly counts = {
    local: 0,
    redis: 0,
    origin: 0,
    strongHits: 0,
    restores: 0,
    coldRestores: 0,
    stops: 0,
    withoutTrust: 0,
    hitsBesideFlood: 0,
  };
  readonly clock = { time: 0, now: () => this.clock.time };
  readonly database = new ModelDatabase(this.clock);
  redis = {};
  private waiting = [];
  private backup;
  private redisBackup = {};
  /** The instance that is shutting down, while the rest of the fleet is gone. */
  private stopping;

  constructor(
    seed,
    private readonly removeRule?,
  ) {
    this.dice = new Dice(seed);
    this.startFleet();
  }

  /** Resolves at the step that the seed gives to this instance. */
  turnOf(instance) {
    return new Promise((go) => this.waiting.push({ instance, go }));
  }

  async run() {
    const events = [
      [1100, () => this.deliver()],
      [110, (instance) => instance.heartbeat.beat()],
      [200, (instance) => this.read(instance, 'bounded')],
      [30, (instance) => this.read(instance, 'strong')],
      [10, (instance) => instance.write([this.dice.pick(KEYS), this.dice.pick(KEYS)])],
      [3, (instance) => instance.writeRow(this.dice.pick(KEYS))],
      [1, () => this.flood()],
      [100, () => (this.clock.time += this.dice.between(0, 200))],
      [2, (instance) => (instance.frozenUntil = this.clock.time + this.dice.between(0, 6000))],
      [1, () => this.changeEveryKey()],
      [1, () => this.changeEpoch()],
      [5, () => this.database.pruneLog(this.database.state.log.at(-1))],
      [2, (instance) => this.replace(instance)],
      [3, (instance) => this.stopFleet(instance)],
      [2, () => (this.redisBackup = { ...this.redis })],
      [6, () => (this.redis = { ...this.redisBackup })],
      [4, () => this.backUpOrRestore()],
    ].flatMap(([weight, event]) => Array(weight).fill(event));

    for (let step = 0; step < STEPS && this.staleAnswers.length === 0; step++) {
      this.clock.time++;
      const instance = this.dice.pick(this.instances);
      // A read, a write or a beat that fails has given no answer, so it cannot be a stale one.
      if (this.stopping) this.deliver();
      else if (this.isAwake(instance))
        this.dice
          .pick(events)(instance)
          ?.catch?.(() => undefined);
      await nextTurn();
      if (this.database.restores === 0) this.falseAlarms ||= instance.recovery.count;
    }
    return this;
  }

  private async read(instance, consistency) {
    const key = this.dice.pick(KEYS);
    const at = this.clock.now();
    const bound = consistency === 'strong' ? 0 : BOUND_MS;
    const since = Math.max(at - bound, instance.wroteAt[key] ?? -Infinity);
    const { trusted } = instance.heartbeat.state;
    const { body, source } = await instance.read(key, consistency);
    this.counts[trusted ? source : 'withoutTrust']++;
    if (instance.pending.flooded && source !== 'origin') this.counts.hitsBesideFlood++;
    if (consistency === 'strong' && source !== 'origin') this.counts.strongHits++;
    // Half a millisecond later, since a value that was replaced at `since` is not allowed.
    if (this.database.had(key, Number(body), since + 0.5)) return;
    this.staleAnswers.push({ key, body, source, consistency, at, truth: this.database.truth[key] });
  }

  private deliver() {
    const next = this.dice.pick(this.waiting.filter(({ instance }) => this.isAwake(instance)));
    this.waiting = this.waiting.filter((other) => other !== next);
    next?.go();
  }

  private isAwake(instance) {
    return instance.frozenUntil <= this.clock.now();
  }

  /** A write that is too large to name its keys. */
  private changeEveryKey() {
    this.database.record(KEYS, [...new Set(KEYS.map(cacheOf))]);
  }

  /** Several pages of writes to one cache, or to one table. Some floods cannot be moved at once. */
  private flood() {
    if (this.dice.chance(0.3)) this.database.lockedUntil = this.clock.time + 2 * BOUND_MS;
    const key = this.dice.pick(KEYS);
    const tag = this.dice.pick([keyTagOf, rowTagOf])(key);
    const rows = this.dice.between(PAGE_ROWS, 4 * PAGE_ROWS);
    for (let row = 0; row < rows; row++) this.database.record([key], [tag]);
  }

  /** Plain SQL that nobody records, with "invalidate everything". */
  private changeEpoch() {
    this.database.change(KEYS);
    this.database.changeEpoch();
  }

  /** The last instance shuts down properly, a backup is made, and the fleet starts again. */
  private async stopFleet(last) {
    if (this.backup || this.stopping) return;
    this.stopping = last;
    this.waiting = this.waiting.filter(({ instance }) => instance === last);
    this.instances = [last];
    await last.heartbeat.beforeApplicationShutdown();
    this.counts.stops++;
    this.backup = structuredClone(this.database.state);
    this.waiting = [];
    this.stopping = undefined;
    this.startFleet();
  }

  private startFleet() {
    this.instances = [0, 1, 2].map(() => new SimulatedInstance(this, this.removeRule));
  }

  private replace(instance) {
    this.waiting = this.waiting.filter((other) => other.instance !== instance);
    this.instances[this.instances.indexOf(instance)] = new SimulatedInstance(this, this.removeRule);
  }

  /**
   * A restore goes back past a log row that every instance has read. One that loses only the last
   * moments, which nobody has seen yet, is a stated limit of the design.
   */
  private backUpOrRestore() {
    const { database, backup } = this;
    if (!backup) return void (this.backup = structuredClone(database.state));
    const kept = backup.log.at(-1).position;
    const isPast = ({ history: { stamp } }) => stamp.position > kept && database.isLogged(stamp);
    if (!this.instances.every(isPast)) return;
    database.restore(backup);
    this.backup = undefined;
    const isFleetDown = this.dice.chance(0.5);
    this.counts[isFleetDown ? 'coldRestores' : 'restores']++;
    if (isFleetDown) for (const instance of this.instances) this.replace(instance);
  }
}
