import { LRUCache } from 'lru-cache';

const MAX_REMEMBERED = 50_000;

/**
 * How large each product was when a batch last read it. These are guesses, since a product may have
 * changed. They decide when and in what steps a batch is read, and never what it answers.
 */
export class ProductSizes {
  private readonly bytesById = new LRUCache<string, number>({ max: MAX_REMEMBERED });

  countUnknown(ids: string[]): number {
    return ids.filter((id) => !this.bytesById.has(id)).length;
  }

  /** The ids from the start of the list that are expected to fit in `maxBytes`, and at least one. */
  firstWithin(ids: string[], maxBytes: number, unknownBytes = 0): string[] {
    let bytes = 0;
    const tooMany = ids.findIndex(
      (id) => (bytes += this.bytesById.get(id) ?? unknownBytes) > maxBytes,
    );
    return tooMany === -1 ? ids : ids.slice(0, Math.max(1, tooMany));
  }

  learn(ids: string[], sizes: number[]): void {
    ids.forEach((id, index) => this.bytesById.set(id, sizes[index]!));
  }
}
