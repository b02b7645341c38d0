import { createHash, timingSafeEqual } from 'node:crypto';
import type { IncomingHttpHeaders } from 'node:http';
import { HttpStatus, Inject, Injectable } from '@nestjs/common';
import { CONFIG, type Config } from '../config/index.js';
import { ProblemException } from '../http/problem.js';

const VARIABLES = { writer: 'API_KEYS', admin: 'ADMIN_KEYS', scraper: 'METRICS_KEYS' };

export type Role = keyof typeof VARIABLES;
type Request = { headers: IncomingHttpHeaders };

const digest = (key: string): Buffer => createHash('sha256').update(key).digest();

/** Knows the keys by their digests, which have one length and so compare in constant time. */
@Injectable()
export class ApiKeys {
  private readonly digests: Record<Role, Buffer[]>;

  constructor(@Inject(CONFIG) { apiKeys, adminKeys, metricsKeys }: Config) {
    this.digests = {
      writer: apiKeys.map(digest),
      admin: adminKeys.map(digest),
      scraper: metricsKeys.map(digest),
    };
  }

  /** A name for the request's key that is safe to store, if the key is one of the role's. */
  identify({ headers }: Request, role: Role): string | undefined {
    const key = headers.authorization && /^bearer +(\S+)$/i.exec(headers.authorization)?.[1];
    if (!key) return;
    const sent = digest(key);
    const matches = this.digests[role].filter((known) => timingSafeEqual(known, sent));
    return matches.length > 0 ? sent.toString('hex', 0, 16) : undefined;
  }

  /** As `identify`, but any other request is refused. */
  require(request: Request, role: Role): string {
    const client = this.identify(request, role);
    if (client) return client;
    const detail = /^bearer +\S/i.test(request.headers.authorization ?? '')
      ? `The key is not one of this service's ${VARIABLES[role]}.`
      : 'This route needs a key, sent as "Authorization: Bearer KEY".';
    throw new ProblemException(HttpStatus.UNAUTHORIZED, 'unauthorized', detail);
  }
}
