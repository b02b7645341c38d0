import { setImmediate } from 'node:timers/promises';
import { HttpStatus, Inject, Injectable } from '@nestjs/common';
import { LRUCache } from 'lru-cache';
import { CONFIG, type Config } from '../../config/index.js';
import { Refusals } from '../../http/limits/refusals.js';
import { overloaded, ProblemException } from '../../http/problem.js';
import type { Answer } from '../../lib/index.js';
import { Admission } from '../../lib/support/admission.js';
import { Clock } from '../../lib/support/clock.js';
import { DEFAULT_PAGE_SIZE } from '../list-query.schema.js';
import type { Product } from '../product.js';
import { ProductSizes } from './product-sizes.js';

/** As much as a batch asks for at once. A hundred ordinary products fit. */
const STEP_BYTES = 256 * 1024;
/** So few products cannot do harm, whatever their size turns out to be. */
const FEW_UNKNOWN = 8;
const LARGE_READS_AT_ONCE = 4;
/** A list of unknown size is usually small. It goes first, and a cold start must not shed it. */
const LANES = {
  unknown: { yieldMs: 0, maxWaitMs: 5000, maxWaiting: 1024 },
  large: { yieldMs: 250, maxWaitMs: 1000, maxWaiting: 256 },
};

type Read = (ids: string[]) => Promise<Answer[]>;

/**
 * A list of 100 products is usually 100 KB, but can be 5 MB or more. Many of those at once fill the
 * one connection to Redis and the event loop, and then small reads time out behind them. So a list
 * has a limit in bytes, and lists that may be large take turns. Small lists never wait here.
 */
@Injectable()
export class ListLimits {
  private readonly maxBytes: number;
  private readonly sizes = new ProductSizes();
  /** Whether each page was large when it was last read. */
  private readonly isLargePage = new LRUCache<string, boolean>({ max: 10_000 });
  private readonly turns = new Admission(LANES, LARGE_READS_AT_ONCE, new Clock());

  constructor(
    @Inject(CONFIG) config: Config,
    private readonly refusals: Refusals,
  ) {
    this.maxBytes = config.http.maxListBytes;
  }

  /** The answers for all of `ids`. Throws a 400 if they are too large, or a 503 if they get no turn. */
  batch(ids: string[], read: Read): Promise<Answer[]> {
    if (this.sizes.countUnknown(ids) > FEW_UNKNOWN) {
      return this.inTurn('unknown', () => {
        // Alone, a batch can risk one query for all. Beside others, it reads a few to learn the size.
        const isAlone = this.turns.running === 1;
        return this.readInSteps(ids, read, isAlone ? 0 : STEP_BYTES / FEW_UNKNOWN);
      });
    }
    const isOneStep = this.sizes.firstWithin(ids, STEP_BYTES).length === ids.length;
    if (isOneStep) return this.readInSteps(ids, read);
    return this.inTurn('large', () => this.readInSteps(ids, read));
  }

  /** Runs a page's query. `items` is the JSON of as many of its products as one list may hold. */
  async page(
    { after, limit }: { after: string | undefined; limit: number },
    query: () => Promise<Product[]>,
  ): Promise<{ found: Product[]; items: string[] }> {
    const name = `${limit} after ${after}`;
    const wasLarge = this.isLargePage.get(name);
    const needsTurn = wasLarge ?? limit > DEFAULT_PAGE_SIZE;
    const found = await (needsTurn ? this.inTurn(wasLarge ? 'large' : 'unknown', query) : query());

    const items: string[] = [];
    let bytes = 0;
    for (const product of found.slice(0, limit)) {
      const json = JSON.stringify(product);
      bytes += Buffer.byteLength(json);
      // A page with no product would lead nowhere.
      if (bytes > this.maxBytes && items.length > 0) break;
      items.push(json);
    }
    this.isLargePage.set(name, bytes > STEP_BYTES);
    return { found, items };
  }

  /** An unknown product is taken to have `firstGuess` bytes, and later the average of those read. */
  private async readInSteps(ids: string[], read: Read, firstGuess = 0): Promise<Answer[]> {
    const answers: Answer[] = [];
    let bytes = 0;
    while (answers.length < ids.length) {
      // Local hits wait for no I/O, so without this no other request would be served between steps.
      if (answers.length > 0) await setImmediate();
      const guess = answers.length > 0 ? bytes / answers.length : firstGuess;
      const step = this.sizes.firstWithin(ids.slice(answers.length), STEP_BYTES, guess);
      const found = await read(step);
      const sizes = found.map(bytesOf);
      this.sizes.learn(step, sizes);

      const tooMany = sizes.findIndex((size) => (bytes += size) > this.maxBytes);
      if (tooMany !== -1) throw this.tooLarge(answers.length + tooMany);
      answers.push(...found);
    }
    return answers;
  }

  private async inTurn<T>(lane: keyof typeof LANES, read: () => Promise<T>): Promise<T> {
    if ((await this.turns.enter(lane)) === 'refused') {
      this.refusals.count('large-read');
      throw overloaded('Too many large lists are being read. Retry, or ask for fewer products.');
    }
    try {
      return await read();
    } finally {
      this.turns.leave();
    }
  }

  private tooLarge(fits: number): ProblemException {
    this.refusals.count('batch-too-large');
    const detail = `ids names more than ${this.maxBytes} bytes of products. The first ${fits} fit in one batch.`;
    return new ProblemException(HttpStatus.BAD_REQUEST, 'batch-too-large', detail, { fits });
  }
}

function bytesOf(answer: Answer): number {
  return answer.kind === 'found' ? Buffer.byteLength(answer.body) : 0;
}
