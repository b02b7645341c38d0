import { ExpectedError } from '../../support/tracing/outcome.js';

/**
 * A load gave a value that must be neither stored nor shared. It travels back as an error does, so
 * no step on the way keeps it. Whoever began the read takes the value out and answers with it.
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

  /** For a `catch`. It throws any other error again. */
  static unwrap(this: void, error: unknown): unknown {
    if (error instanceof NotCacheable) return error.#value;
    throw error;
  }

  /**
   * For a `catch` around a load. If a read inside the load threw this, it holds the value of
   * another cache, which must not be taken for the load's own.
   */
  static rethrowWithoutValue(this: void, error: unknown): never {
    throw error instanceof NotCacheable ? new Error(error.message, { cause: error }) : error;
  }
}
