import type { Dice } from '../dice.js';
import { BROWSED_PRODUCTS } from '../users/shop.js';
import type { Draw, FaultKind, Topology } from './scene.js';
import { INSTANCE_FAULTS } from './instance-faults.js';
import { MYSQL_FAULTS } from './mysql-faults.js';
import { RACES } from './races.js';
import { REDIS_FAULTS } from './redis-faults.js';

export const INSTANCES = 3;
/** Seeded after the browsed ones, and used in turn. */
export const RESERVED_PRODUCTS = 2000;

const FAULTS = [...RACES, ...INSTANCE_FAULTS, ...REDIS_FAULTS, ...MYSQL_FAULTS];

export interface Blow extends Draw {
  kind: FaultKind;
  /** From the start of its step. */
  afterMs: number;
}

/** The named faults, or else all that the topology has. */
export function findFaults(topology: Topology, names: string[] = []): FaultKind[] {
  const possible = FAULTS.filter(({ only = topology }) => only === topology);
  const unknown = names.find((name) => !possible.some((kind) => kind.name === name));
  if (unknown !== undefined) {
    const known = possible.map(({ name }) => name).join(', ');
    throw new Error(`The ${topology} topology has no fault "${unknown}". It has: ${known}.`);
  }
  return possible.filter(({ name }) => names.length === 0 || names.includes(name));
}

/**
 * Steps without end, each of one fault or of two that overlap. Every round has every fault. The
 * first starts with the races, each alone, so that even a short run tries them undisturbed.
 */
export function* schedule(kinds: FaultKind[], dice: Dice): Generator<Blow[], never> {
  let blows = 0;
  const draw = (kind: FaultKind, instance: number, afterMs: number): Blow => {
    const id = String(BROWSED_PRODUCTS + 1 + (blows++ % RESERVED_PRODUCTS));
    return { kind, instance, afterMs, forMs: dice.between(1000, 6000), id };
  };
  const lead = (kind: FaultKind): Blow =>
    draw(kind, dice.between(0, INSTANCES - 1), dice.between(500, 2500));

  const isRace = (kind: FaultKind): boolean => RACES.includes(kind);
  for (const race of dice.shuffle(kinds.filter(isRace))) yield [lead(race)];
  for (let round = kinds.filter((kind) => !isRace(kind)); ; round = kinds) {
    for (const kind of dice.shuffle(round)) {
      const first = lead(kind);
      const other = dice.chance(1 / 3) && dice.pick(kinds.filter((k) => k.breaks !== kind.breaks));
      const afterMs = first.afterMs + dice.between(0, 1500);
      // A race uses its own instance and the next, which leaves the one before.
      const spare = (first.instance + INSTANCES - 1) % INSTANCES;
      yield other ? [first, draw(other, spare, afterMs)] : [first];
    }
  }
}
