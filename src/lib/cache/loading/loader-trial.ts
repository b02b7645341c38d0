import { Logger } from '@nestjs/common';

/** After this many absent keys on which the handler agreed, the loader is believed. */
const AGREEMENTS_NEEDED = 10;

/**
 * A loader runs outside the request's async context. One that looks for the tenant there finds no
 * rows, and its "absent" would be a false 404. So until a loader has found something, a route's
 * handler is asked for a second opinion.
 */
export class LoaderTrial {
  verdict: 'open' | 'passed' | 'failed' = 'open';
  private agreements = 0;

  constructor(private readonly cache: string) {}

  loaderFound(): void {
    this.verdict = 'passed';
  }

  /** For a key that the loader took for absent. */
  handlerSaid(kind: 'found' | 'absent'): void {
    if (this.verdict !== 'open') return;
    if (kind === 'absent') {
      if (++this.agreements >= AGREEMENTS_NEEDED) this.verdict = 'passed';
      return;
    }
    this.verdict = 'failed';
    new Logger('Cache').warn(
      `The loader of "${this.cache}" missed a row that a route's handler found, so routes use ` +
        'their handlers for now. A loader sees no async context: take the tenant from the key.',
    );
  }
}
