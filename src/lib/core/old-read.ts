import type { Reader } from './log/reader.js';
import type { Step } from '../support/tracing/step.js';
import type { Flight } from './breakdown/single-flight.js';
import type { LoadScope } from '../caches/load-scope.js';
import type { ReadPolicy } from './read-request.js';

/** A route's handler or a decorated method: a way to load one key, for one caller. */
export interface Handler {
  (scope: LoadScope): Promise<unknown>;
  /** Set if what it returns is right for this caller only. */
  unsharedBecause?: string;
  /** Set if its caller can hand it data that is not in its key, as through a closure. */
  seesMoreThanKey?: boolean;
}

/** One read of one key, on its way along the read path. */
export interface Read {
  readonly key: string;
  readonly policy: ReadPolicy;
  readonly reader: Reader;
  /** The step `read`. Each part of the path is timed as a step inside it. */
  readonly trace: Step;
  readonly handler?: Handler;
  /** Set if this read is made inside a load. */
  readonly outer?: LoadScope;
  /** From when the caller may have been reading rows that its `handler` puts into the value. */
  readonly callerBeganAt?: number;
  /** The flight that it waits for, once it has one. */
  flight?: Flight;
}
