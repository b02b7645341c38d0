/**
 * All that a read pays for hot keys. It is a reservoir (Vitter's algorithm R): however many reads
 * arrive, each is as likely to be in it as any other. Keeping the first, the last or every nth would
 * favour bursts, or a client that reads in cycles.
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
