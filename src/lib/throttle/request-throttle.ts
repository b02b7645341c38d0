import { HttpStatus } from '@nestjs/common';
import { BreakwaterException, announceRetry } from '../support/breakwater.exception.js';
import type { Switches } from '../support/defences.js';
import type { HttpRequest, HttpResponse } from '../support/http.js';
import { kindOf } from '../support/tracing/outcome.js';
import { Step } from '../support/tracing/step.js';
import type { Clients } from './clients.js';
import type { Limiter, ThrottleStats } from './limiter.js';
import type { Policy } from './throttle.options.js';
import type { Verdict } from './verdict.js';

type HeaderSink = Pick<HttpResponse, 'header'>;

const toSeconds = (ms: number): number => Math.max(1, Math.ceil(ms / 1000));

/** One policy as its callers see it: a request goes in, and headers or a 429 come out. */
export class RequestThrottle {
  private readonly isOn: boolean;
  private readonly policyHeader: string;
  private readonly stateHeaderStart: string;

  constructor(
    private readonly policy: Policy,
    private readonly limiter: Limiter,
    private readonly clients: Clients,
    switches: Switches,
  ) {
    this.isOn = switches.isOn('throttle');
    this.policyHeader = `"${policy.name}";q=${policy.limit};w=${toSeconds(policy.windowMs)}`;
    this.stateHeaderStart = `"${policy.name}";r=`;
  }

  /**
   * Returns true if a locally reserved token admitted the request. The client is then charged, and
   * the headers are set. False is not a refusal: nothing was charged or set, and `admit()` has to
   * decide.
   */
  admitNow(request: HttpRequest, response: HeaderSink): boolean {
    if (!this.isOn) return true;
    const verdict = this.takeNow(this.clients.idOf(request));
    if (verdict) this.report(verdict, response);
    return verdict !== undefined;
  }

  /** Sets the headers, and rejects with a 429 when the client is over its limit. */
  async admit(request: HttpRequest, response: HttpResponse): Promise<true> {
    if (!this.isOn) return true;
    const verdict = await this.take(this.clients.idOf(request));
    this.report(verdict, response);
    if (verdict.kind === 'admitted') return true;
    throw announceRetry(this.refusal(verdict), response);
  }

  /** For a resolver or a message handler. It sets no headers: one response may hold many calls. */
  admitCall(request: HttpRequest | undefined, input: unknown, context: unknown): Promise<true> {
    return this.charge(
      request ? this.clients.idOf(request) : this.clients.idOfCall(input, context),
    );
  }

  /** For code without a handler. Rejects with a 429 when the named client is over its limit. */
  admitClient(name: string): Promise<true> {
    return this.charge(this.clients.idOfName(name));
  }

  stats(): ThrottleStats {
    return this.limiter.stats();
  }

  private async charge(client: string): Promise<true> {
    if (!this.isOn) return true;
    const verdict = this.takeNow(client) ?? (await this.take(client));
    if (verdict.kind === 'admitted') return true;
    throw this.refusal(verdict);
  }

  private takeNow(client: string): Verdict | undefined {
    const verdict = this.limiter.takeNow(client);
    // The step is reported without timing it, since it is so short. If there is no verdict, `take`
    // reports the step instead.
    if (verdict) Step.begin('throttle').end(verdict.kind);
    return verdict;
  }

  private take(client: string): Promise<Verdict> {
    return Step.time('throttle', () => this.limiter.take(client), kindOf);
  }

  private refusal({ resetMs }: Verdict): BreakwaterException {
    const seconds = toSeconds(resetMs);
    const message = `Over the ${this.policy.name} limit. Try again in ${seconds} s.`;
    return new BreakwaterException(HttpStatus.TOO_MANY_REQUESTS, 'throttled', message, seconds);
  }

  private report({ remaining, resetMs }: Verdict, response: HeaderSink): void {
    response.header('ratelimit-policy', this.policyHeader);
    response.header('ratelimit', `${this.stateHeaderStart}${remaining};t=${toSeconds(resetMs)}`);
  }
}
