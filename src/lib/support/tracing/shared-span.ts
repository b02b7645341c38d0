import {
  type Context,
  context,
  type Span,
  SpanStatusCode,
  trace,
  TraceFlags,
} from '@opentelemetry/api';
import { SUPPRESSED } from '../without-context.js';

/** How a step ended. The name is never an error's message, which may quote a row or a password. */
export interface StepEnd {
  name: string;
  isFailure: boolean;
}

/** The spans that are still open, by parent span and then by step and cache. */
const openSpans = new WeakMap<Span, Map<string, SharedSpan>>();

/**
 * The span of a step. Steps of one name and one cache that overlap under one parent share it, so a
 * list of 100 keys makes about as many spans as a single key.
 */
export class SharedSpan {
  readonly context: Context;
  private count = 0;
  private holders = 0;
  private lastEnd = 0;
  private readonly outcomes = new Set<string>();
  private readonly links = new Set<SharedSpan>([this]);

  private constructor(
    private readonly span: Span,
    parent: Context,
    private readonly onEnd: () => void,
  ) {
    this.context = trace.setSpan(parent, span);
  }

  /** Gives nothing unless the parent is in a sampled trace. With no SDK, it never is. */
  static enter(parent: Context, step: string, cache?: string): SharedSpan | undefined {
    const parentSpan = trace.getSpan(parent);
    if (!parentSpan || !(parentSpan.spanContext().traceFlags & TraceFlags.SAMPLED))
      return undefined;
    if (parent.getValue(SUPPRESSED)) return undefined;
    const shared = SharedSpan.under(parent, parentSpan, step, cache);
    shared.count++;
    shared.holders++;
    return shared;
  }

  private static under(
    parent: Context,
    parentSpan: Span,
    step: string,
    cache?: string,
  ): SharedSpan {
    const siblings = openSpans.get(parentSpan) ?? new Map<string, SharedSpan>();
    const id = `${step} ${cache}`;
    const open = siblings.get(id);
    if (open) return open;

    // The tracer is not kept: the host may register its SDK later, through another copy of the API.
    const span = trace
      .getTracer('breakwater')
      .startSpan(`breakwater.${step}`, { attributes: { 'breakwater.cache': cache } }, parent);
    const shared = new SharedSpan(span, parent, () => siblings.delete(id));
    if (cache !== undefined) openSpans.set(parentSpan, siblings.set(id, shared));
    // Local lookups are too quick to overlap, so those of one turn of the event loop share a span.
    if (step === 'local') shared.holdForThisTurn();
    return shared;
  }

  /**
   * Makes this the parent of the spans that `work` starts. Only the span is passed on, and not the
   * OpenTelemetry baggage of its request.
   */
  run<T>(work: () => T): T {
    return context.with(trace.setSpan(context.active().deleteValue(SUPPRESSED), this.span), work);
  }

  linkTo(other: SharedSpan): void {
    if (this.links.has(other)) return;
    this.links.add(other);
    this.span.addLink({ context: other.span.spanContext() });
  }

  leave(now: number, outcome?: StepEnd): void {
    this.lastEnd = now;
    if (outcome) this.outcomes.add(outcome.name);
    if (outcome?.isFailure) {
      this.span.setStatus({ code: SpanStatusCode.ERROR }).setAttribute('error.type', outcome.name);
    }
    this.release();
  }

  private holdForThisTurn(): void {
    this.holders++;
    setImmediate(() => this.release());
  }

  private release(): void {
    if (--this.holders > 0) return;
    this.span.setAttributes({
      'breakwater.count': this.count,
      'breakwater.outcome': [...this.outcomes].sort().join() || undefined,
    });
    this.span.end(this.lastEnd);
    this.onEnd();
  }
}
