import { registerInstrumentations } from '@opentelemetry/instrumentation';
import {
  InMemorySpanExporter,
  NodeTracerProvider,
  SimpleSpanProcessor,
} from '@opentelemetry/sdk-trace-node';

/** Starts OpenTelemetry. Returns a function that gives who made each span so far, and its name. */
export function recordSpans(instrumentations) {
  const exporter = new InMemorySpanExporter();
  new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }).register();
  registerInstrumentations({ instrumentations });
  const describe = (span) => `${span.instrumentationScope.name} ${span.name}`;
  return () => [...new Set(exporter.getFinishedSpans().map(describe))];
}
