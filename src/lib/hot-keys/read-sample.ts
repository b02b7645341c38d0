/**
 * A random sample of the keys that are read. Adding to it is the only work that hot key detection
 * does during a request.
 *
 * It uses reservoir sampling (Vitter's algorithm R), so every read has the same chance to be in the
 * sample. Keeping the first reads, the last reads or every nth read would favour bursts, or a
 * client that reads in cycles.
 */
export class ReadSample {
  private keys: string[] = [];
  private reads = 0;

  constructor(private readonly size: number) {}

  add(key: string): void {
    const earlier = this.reads++;
    const slot = earlier < this.size ? earlier : Math.floor(Math.random() * this.reads);
    if (slot < this.size) this.keys[slot] = key;
  }

  /** Empties the sample. Each of its keys stands for `weight` reads. */
  take(): { keys: string[]; weight: number } {
    const { keys, reads } = this;
    this.keys = [];
    this.reads = 0;
    return { keys, weight: reads / Math.max(1, keys.length) };
  }
}
