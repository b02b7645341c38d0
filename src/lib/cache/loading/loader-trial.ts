import { Logger } from '@nestjs/common';
import { type Content, isSame } from '../copies/answer.js';
import type { Packed } from './packer.js';

/** The loader is accepted once it has agreed with a route's handler on this many keys. */
const AGREEMENTS_NEEDED = 10;

/**
 * A loader runs outside the request's async context. One that looks for the tenant there finds no
 * rows, which would be false 404s, or finds the rows of a default tenant, which would be a leak. So
 * a loader's first answers to a route are compared with those of the route's handler.
 */
export class LoaderTrial {
  verdict: 'open' | 'passed' | 'failed' = 'open';
  /** Whether found rows are compared too. If not, the loader is accepted once it finds any row. */
  private comparesRows = false;
  private agreements = 0;
  private readonly comparisons = new Set<Promise<unknown>>();

  constructor(private readonly cache: string) {}

  /** For a cache whose keys are made from the request, and so may hold a tenant. */
  compareRows(): void {
    this.comparesRows = true;
  }

  /**
   * Gives the loader's value if the loader has been accepted, and otherwise the handler's value.
   */
  async confirm(loaded: Packed, runHandler: () => Promise<Packed>): Promise<Packed> {
    // A large batch waits for the verdict, or it would send one query for each of its keys.
    while (!this.believes(loaded.content) && this.verdict === 'open' && this.isBusy()) {
      await Promise.allSettled(this.comparisons);
    }
    if (this.believes(loaded.content)) return loaded;
    const comparison: Promise<Packed> = runHandler()
      .then((handled) => {
        this.compare(loaded.content, handled.content);
        return handled;
      })
      .finally(() => this.comparisons.delete(comparison));
    this.comparisons.add(comparison);
    return comparison;
  }

  /**
   * For a client's read that has no handler to compare with. The value may be stored unless the
   * loader has failed the trial.
   */
  mayStore(content: Content): boolean {
    return this.believes(content) || this.verdict === 'open';
  }

  /**
   * For a refresh. No reader is waiting, so an unconfirmed value is dropped. A later read loads the
   * key through a handler.
   */
  mayReplace(old: Content | undefined, content: Content): boolean {
    if (!this.comparesRows) return this.mayStore(content);
    return this.believes(content) || (old !== undefined && isSame(old, content));
  }

  private believes({ kind }: Content): boolean {
    if (kind === 'found' && !this.comparesRows) this.verdict = 'passed';
    return this.verdict === 'passed';
  }

  private isBusy(): boolean {
    return this.comparisons.size >= AGREEMENTS_NEEDED;
  }

  private compare(loaded: Content, handled: Content): void {
    if (this.verdict !== 'open') return;
    if (!isSame(loaded, handled)) return this.fail();
    // A loader that can find nothing at all would agree on every key that does not exist.
    if (loaded.kind === 'absent' && this.comparesRows) return;
    if (++this.agreements >= AGREEMENTS_NEEDED) this.verdict = 'passed';
  }

  private fail(): void {
    this.verdict = 'failed';
    new Logger('Cache').warn(
      `The loader of "${this.cache}" and a route's handler gave different answers for one key, so ` +
        'routes now use only their handlers. A loader sees no async context: take the tenant from the key.',
    );
  }
}
