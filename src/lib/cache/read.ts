import type { Reader } from '../changes/reader.js';
import type { Handler } from './avalanche/origin.js';
import type { Flight } from './breakdown/single-flight.js';
import type { ReadPolicy } from './read-policy.js';

/** One read of one key, on its way along the read path. */
export interface Read {
  readonly key: string;
  readonly policy: ReadPolicy;
  readonly reader: Reader;
  readonly handler?: Handler;
  /** The flight that it waits for, once it has one. */
  flight?: Flight;
}
