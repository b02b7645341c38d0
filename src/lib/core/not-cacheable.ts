import { ExpectedError } from '../support/tracing/outcome.js';

/**
 * Carries a loaded value that must not be stored or shared. It is thrown like an error, so that no
 * step of the read path keeps the value. The code that began the read unwraps the value, and
 * answers with it.
 */
export class NotCacheable extends ExpectedError {
  readonly code = 'not-cacheable';
  /** Private, so that a logger which prints this error does not print the value. */
  readonly #value: unknown;

  constructor(
    cache: string,
    readonly reason: string,
    value: unknown,
  ) {
    super(`A value of "${cache}" is not cached, because ${reason}.`);
    this.#value = value;
  }

  /** Use it in a `catch`. It gives the value, and rethrows any other kind of error. */
  static unwrap(this: void, error: unknown): unknown {
    if (error instanceof NotCacheable) return error.#value;
    throw error;
  }

  /**
   * Use it in a `catch` around a load. If a read inside the load threw a `NotCacheable`, that holds
   * another cache's value. It must not be mistaken for the value of this load.
   */
  static rethrowWithoutValue(this: void, error: unknown): never {
    throw error instanceof NotCacheable ? new Error(error.message, { cause: error }) : error;
  }
}
