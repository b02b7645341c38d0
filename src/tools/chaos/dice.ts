import { seededRandom } from '../rig/index.js';

/** Seeded choices. */
export class Dice {
  private readonly random: () => number;

  constructor(seed: number) {
    this.random = seededRandom(seed);
  }

  /** Both ends included. */
  between(low: number, high: number): number {
    return low + Math.floor(this.random() * (high - low + 1));
  }

  chance(share: number): boolean {
    return this.random() < share;
  }

  pick<T>(items: readonly T[]): T | undefined {
    return items[this.between(0, items.length - 1)];
  }

  shuffle<T>(items: readonly T[]): T[] {
    const drawn = items.map((item) => ({ item, rank: this.random() }));
    return drawn.sort((a, b) => a.rank - b.rank).map(({ item }) => item);
  }

  /** Dice of their own, so that how often one user throws does not change another's throws. */
  fork(): Dice {
    return new Dice(this.between(0, 2 ** 32 - 1));
  }
}
