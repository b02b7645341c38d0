import { untraced } from './tracing/untraced.js';

const waiting: (() => void)[] = [];
let wake: () => void;

// This loop starts when the library is imported, so it belongs to no request.
// `AsyncLocalStorage.snapshot()` is not enough: cls-hooked keeps the caller's context through it.
void (async (): Promise<never> => {
  for (;;) {
    await new Promise<void>((resolve) => (wake = resolve));
    for (const start of waiting.splice(0)) start();
  }
})();

/**
 * Runs `work` outside the caller's async context, so it sees no tenant and no open transaction. It
 * is in no trace either, unless it enters one through `Step.run`.
 */
export function withoutContext<T>(work: () => Promise<T>): Promise<T> {
  return new Promise((resolve) => {
    // Each piece of work gets its own promise, so a context that it enters does not leak to the
    // next.
    waiting.push(() => resolve(Promise.resolve().then(() => untraced(work))));
    wake();
  });
}
