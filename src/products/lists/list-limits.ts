import { setImmediate } from 'node:timers/promises';
import { HttpStatus, Inject, Injectable } from '@nestjs/common';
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
/** A list of unknown size is usually small, so it goes first and may wait longer. */
const LANES = {
  unknown: { yieldMs: 0, maxWaitMs: 1000, maxWaiting: 1024 },
  large: { yieldMs: 250, maxWaitMs: 500, maxWaiting: 256 },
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
  private readonly turns = new Admission(LANES, LARGE_READS_AT_ONCE, new Clock());

  constructor(
    @Inject(CONFIG) config: Config,
    private readonly refusals: Refusals,
  ) {
    this.maxBytes = config.http.maxListBytes;
  }

  /** The answers for all of `ids`. Throws a 400 if they are too large, or a 503 if they get no turn. */
  batch(ids: string[], read: Read): Promise<Answer[]> {
    const readAll = (): Promise<Answer[]> => this.readInSteps(ids, read);
    if (this.sizes.countUnknown(ids) > FEW_UNKNOWN) return this.inTurn('unknown', readAll);
    const isOneStep = this.sizes.firstWithin(ids, STEP_BYTES).length === ids.length;
    return isOneStep ? readAll() : this.inTurn('large', readAll);
  }

  /** Runs a page's query. Its size is never known beforehand. */
  page(limit: number, query: () => Promise<Product[]>): Promise<Product[]> {
    return limit > DEFAULT_PAGE_SIZE ? this.inTurn('unknown', query) : query();
  }

  /** The JSON of as many products, from the first on, as one list may hold, and of at least one. */
  fit(products: Product[]): string[] {
    const items: string[] = [];
    let bytes = 0;
    for (const product of products) {
      const json = JSON.stringify(product);
      bytes += Buffer.byteLength(json);
      if (bytes > this.maxBytes && items.length > 0) break;
      items.push(json);
    }
    return items;
  }

  private async readInSteps(ids: string[], read: Read): Promise<Answer[]> {
    const answers: Answer[] = [];
    let bytes = 0;
    while (answers.length < ids.length) {
      // Local hits wait for no I/O, so without this no other request would be served between steps.
      if (answers.length > 0) await setImmediate();
      const step = this.sizes.firstWithin(ids.slice(answers.length), STEP_BYTES);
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
