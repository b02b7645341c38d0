import { context, createContextKey, ROOT_CONTEXT } from '@opentelemetry/api';

/** The SDK starts no span while this is set. Its packages share the key by this text. */
export const SUPPRESSED = createContextKey('OpenTelemetry SDK Context Key SUPPRESS_TRACING');
const UNTRACED = ROOT_CONTEXT.setValue(SUPPRESSED, true);

/**
 * Runs background work in no trace, whichever request set it off. The host's instrumentation of
 * mysql2 would otherwise export every heartbeat as a trace of its own, five times a second.
 */
export function untraced<T>(work: () => T): T {
  return context.with(UNTRACED, work);
}
