import { crc32 } from 'node:zlib';

const WIDTH_BITS = 14;
/** Multiply-shift hashing: each odd multiplier scatters the keys over one row in its own way. */
const MULTIPLIERS = [0x9e3779b1, 0x85ebca6b, 0xc2b2ae35, 0x27d4eb2f];

/**
 * Estimates counts for any number of keys in 256 KiB (Cormode and Muthukrishnan, 2005). A key has
 * one cell in each row, and shares those cells with other keys. So the smallest of its cells may be
 * above its true count, but never below it.
 */
export class CountMinSketch {
  private readonly cells = new Float32Array(MULTIPLIERS.length << WIDTH_BITS);

  /** Gives the key's new estimate. */
  add(key: string, amount: number): number {
    const hash = crc32(key);
    const own = MULTIPLIERS.map(
      (multiplier, row) =>
        (row << WIDTH_BITS) + (Math.imul(hash, multiplier) >>> (32 - WIDTH_BITS)),
    );
    const estimate = amount + own.reduce((least, at) => Math.min(least, this.cells[at]!), Infinity);
    // A cell that is above the estimate counts other keys, and raising it would only add error.
    for (const at of own) this.cells[at] = Math.max(this.cells[at]!, estimate);
    return estimate;
  }

  scale(factor: number): void {
    for (let at = 0; at < this.cells.length; at++) this.cells[at]! *= factor;
  }
}
