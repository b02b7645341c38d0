import { setImmediate } from 'node:timers/promises';
import { HttpStatus, Inject, Injectable } from '@nestjs/common';
import { CONFIG, type Config } from '../../config/index.js';
import { Refusals } from '../../http/limits/refusals.js';
import { overloaded, ProblemException } from '../../http/problem.js';
import type { Answer } from '../../../lib/index.js';
import { Admission } from '../../../lib/support/admission.js';
import { Clock } from '../../../lib/support/clock.js';
import { DEFAULT_PAGE_SIZE } from './list-query.schema.js';
import { ProductSizes } from './product-sizes.js';

/** As much as a batch asks for at once. A hundred ordinary products fit. */
const STEP_BYTES = 256 * 1024;
/** So few products cannot do harm, whatever their size turns out to be. */
const FEW_UNKNOWN = 8;
/** An ordinary page never waits to learn its size. Any page must end in time, so none waits long. */
const FOR_PAGES: Patience = { maxUnknown: DEFAULT_PAGE_SIZE, maxWaitMs: 300 };
const LARGE_READS_AT_ONCE = 4;
/** A list of unknown size is usually small. It goes first, and a cold start must not shed it. */
const QUEUES = {
  unknown: { yieldMs: 0, maxWaitMs: 5000, maxWaiting: 1024 },
  large: { yieldMs: 250, maxWaitMs: 1000, maxWaiting: 256 },
};

/** How many products of unknown size a list may have without a turn, and how long it waits for one. */
interface Patience {
  maxUnknown: number;
  maxWaitMs?: number;
}

type Read = (ids: string[]) => Promise<Answer[]>;

/** What was read of a list, and how many of its first products are within the limit in bytes. */
interface Limited {
  answers: Answer[];
  fits: number;
}

/**
 * A list of 100 products is usually 100 KB, but can be 5 MB or more. Many of those at once fill the
 * one connection to Redis and the event loop, and then small reads time out behind them. So a list
 * has a limit in bytes, and lists that may be large take turns. Small lists never wait here.
 */
@Injectable()
export class ListLimits {
  private readonly maxBytes: number;
  private readonly sizes = new ProductSizes();
  private readonly turns = new Admission(QUEUES, LARGE_READS_AT_ONCE, new Clock());

  constructor(
    @Inject(CONFIG) config: Config,
    private readonly refusals: Refusals,
  ) {
    this.maxBytes = config.http.maxListBytes;
  }

  /** The answers for all of `ids`. Throws a 400 if they are too large, or a 503 if they get no turn. */
  async all(ids: string[], read: Read): Promise<Answer[]> {
    const { answers, fits } = await this.readWithinLimit(ids, read, { maxUnknown: FEW_UNKNOWN });
    if (fits < ids.length) throw this.tooLarge(fits);
    return answers;
  }

  /** The answers for the first of `ids`. At least one, since a page with none would lead nowhere. */
  async thoseThatFit(ids: string[], read: Read): Promise<Answer[]> {
    const { answers, fits } = await this.readWithinLimit(ids, read, FOR_PAGES);
    return answers.slice(0, Math.max(1, fits));
  }

  private readWithinLimit(
    ids: string[],
    read: Read,
    { maxUnknown, maxWaitMs }: Patience,
  ): Promise<Limited> {
    if (this.sizes.countUnknown(ids) > maxUnknown) {
      return this.inTurn('unknown', maxWaitMs, () => {
        // Alone, a batch can risk one query for all. Beside others, it reads a few to learn the size.
        const isAlone = this.turns.running === 1;
        return this.readInSteps(ids, read, isAlone ? 0 : STEP_BYTES / FEW_UNKNOWN);
      });
    }
    const isOneStep = this.sizes.firstWithin(ids, STEP_BYTES).length === ids.length;
    if (isOneStep) return this.readInSteps(ids, read);
    return this.inTurn('large', maxWaitMs, () => this.readInSteps(ids, read));
  }

  /** An unknown product is taken to have `firstGuess` bytes, and later the average of those read. */
  private async readInSteps(ids: string[], read: Read, firstGuess = 0): Promise<Limited> {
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
      const fits = answers.length + tooMany;
      answers.push(...found);
      if (tooMany !== -1) return { answers, fits };
    }
    return { answers, fits: answers.length };
  }

  private async inTurn<T>(
    queue: keyof typeof QUEUES,
    maxWaitMs: number | undefined,
    read: () => Promise<T>,
  ): Promise<T> {
    if ((await this.turns.enter(queue, maxWaitMs)) === 'refused') {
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
