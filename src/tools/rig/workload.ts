import { createHash } from 'node:crypto';
import { readFile } from 'node:fs/promises';

export interface Workload {
  /** The id that the next request asks for. */
  next(): string;
  /** Seed this many products and every id exists. */
  highestId: number;
}

/** Numbers in [0, 1), the same for the same seed. */
export function seededRandom(seed: number): () => number {
  let block = Buffer.alloc(0);
  let blocks = 0;
  let offset = 0;
  return () => {
    if (offset === block.length) {
      block = createHash('shake128', { outputLength: 4096 }).update(`${seed}:${blocks++}`).digest();
      offset = 0;
    }
    offset += 4;
    return block.readUInt32LE(offset - 4) / 2 ** 32;
  };
}

export interface ZipfOptions {
  products: number;
  seed?: number;
}

/** Id n is asked for in proportion to 1 / n, so id 1 is the hottest. */
export function zipf({ products, seed = 1 }: ZipfOptions): Workload {
  const random = seededRandom(seed);
  let total = 0;
  const cumulative = Float64Array.from({ length: products }, (_, n) => (total += 1 / (n + 1)));
  return {
    highestId: products,
    next() {
      const target = random() * total;
      let [low, high] = [0, products - 1];
      while (low < high) {
        const middle = (low + high) >> 1;
        if (cumulative[middle]! > target) high = middle;
        else low = middle + 1;
      }
      return String(low + 1);
    },
  };
}

export interface Trace extends Workload {
  length: number;
}

/** Replays a file of one id per line, and starts again at its end. */
export async function readTrace(file: string): Promise<Trace> {
  const ids: string[] = [];
  let highestId = 0;
  for (const [index, line] of (await readFile(file, 'utf8')).split('\n').entries()) {
    const id = line.trim();
    if (id === '') continue;
    if (!/^0*[1-9]\d*$/.test(id))
      throw new Error(`Line ${index + 1} of ${file} is not a product id`);
    ids.push(id);
    highestId = Math.max(highestId, Number(id));
  }
  if (ids.length === 0) throw new Error(`${file} holds no ids`);
  let position = 0;
  return { highestId, length: ids.length, next: () => ids[position++ % ids.length]! };
}

export function idsFrom(first: number, count: number): number[] {
  return Array.from({ length: count }, (_, n) => first + n);
}
