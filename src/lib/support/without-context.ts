import { context, createContextKey, ROOT_CONTEXT } from '@opentelemetry/api';

/**
 * The OpenTelemetry SDK starts no span while this is set. The text must match the SDK's own key.
 */
export const SUPPRESSED = createContextKey('OpenTelemetry SDK Context Key SUPPRESS_TRACING');
const UNTRACED = ROOT_CONTEXT.setValue(SUPPRESSED, true);

/**
 * Runs background work outside any trace, even if a request started it. Otherwise the host's
 * instrumentation of the database driver would export every heartbeat as a separate trace, five
 * times a second.
 */
export function untraced<T>(work: () => T): T {
  return context.with(UNTRACED, work);
}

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
