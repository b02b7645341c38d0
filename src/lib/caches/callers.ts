import { hash } from 'node:crypto';
import { Inject, Injectable } from '@nestjs/common';
import { HostStatements } from '../host/host-statements.js';
import { currentRequest, requestBeganAt } from '../host/requests.js';
import { Ambient } from '../support/ambient.js';
import { BREAKWATER_OPTIONS } from '../support/options.js';
import type { Handler, LoadScope } from './load-scope.js';
import { CallKey } from './call-key.js';

/** What every read must know about the code that is calling, whichever way it came to a cache. */
@Injectable()
export class Callers {
  private readonly strong = new Ambient<true>();

  constructor(
    @Inject(BREAKWATER_OPTIONS) private readonly options: { tenant?: () => unknown },
    @Inject(HostStatements) private readonly statements: Pick<HostStatements, 'hasOpened'>,
  ) {}

  /** Outside a request, we cannot tell one caller from another. */
  get mayBeInTransaction(): boolean {
    return this.statements.hasOpened(currentRequest());
  }

  get readsStrongly(): boolean {
    return this.strong.current === true;
  }

  /** Makes every read inside `work` a strong read. */
  strongly<T>(work: () => Promise<T>): Promise<T> {
    return this.strong.run(true, work);
  }

  /**
   * The time from which the caller may have been reading rows that the handler can put into its
   * value: through an argument that is not in the key, a closure, or the context of its tenant.
   *
   * Gives nothing if there can be no such rows. That saves a reload, because a copy that is as old
   * as its request fails the check for each write that the instance learns of during that request.
   */
  beganAt(handler: Handler, outer: LoadScope | undefined): number | undefined {
    const startsClean =
      currentRequest()?.hasQueried === false && !handler.seesMoreThanKey && !this.options.tenant;
    return startsClean ? undefined : (requestBeganAt() ?? outer?.beganAt);
  }

  /** Gives nothing for a caller without a tenant. Throws what the app's `tenant` function throws. */
  tenant(): unknown {
    return this.options.tenant?.() ?? undefined;
  }
}

/**
 * Names the callers who may share an entry: those with the same tenant and the same inputs. Inputs
 * are hashed, because one may be a token. Throws for what is not plain data.
 */
export function audienceOf(tenant: unknown, inputs?: unknown[]): string | undefined {
  // Every hit comes through here, so the usual tenants skip the hash.
  if (!inputs) {
    if (tenant === undefined) return undefined;
    if (typeof tenant === 'string' || Number.isInteger(tenant)) return JSON.stringify([tenant]);
  }
  return hash('sha256', new CallKey([tenant, inputs]).text, 'base64url');
}
