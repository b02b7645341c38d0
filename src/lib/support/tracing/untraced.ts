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
