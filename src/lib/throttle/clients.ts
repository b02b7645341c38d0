import { createHash } from 'node:crypto';
import ipaddr from 'ipaddr.js';
import { LRUCache } from 'lru-cache';
import type { HttpRequest } from '../support/http.js';
import type { ThrottleOptions } from './throttle.options.js';

/** How many clients an instance remembers, so that a flood of addresses cannot fill its memory. */
export const REMEMBERED_CLIENTS = 10_000;
/** All requests without a valid IP address share one quota. */
const UNKNOWN = 'unknown';
/**
 * A message has no client address, because it comes from a broker or a gateway. Calls for which
 * `clientOfCall` gives no name share one quota.
 */
const UNNAMED_CALLS = 'calls';
const MAX_ADDRESS_LENGTH = 64;
/** Some proxies forward `192.0.2.1:4711` or `[2001:db8::1]:4711`. */
const WITH_PORT = /^(?:\[(.+)\](?::\d+)?|([\d.]+):\d+)$/;

/** Says whose quota a request counts against. A returning client costs one lookup. */
export class Clients {
  private readonly byName = new LRUCache<string, string>({ max: REMEMBERED_CLIENTS });
  private readonly byAddress = new LRUCache<string, string>({ max: REMEMBERED_CLIENTS });

  constructor(
    private readonly clientOf: ThrottleOptions['clientOf'],
    private readonly clientOfCall?: ThrottleOptions['clientOfCall'],
  ) {}

  idOf(request: HttpRequest): string {
    const name = this.clientOf?.(request);
    if (name) return this.idOfName(name);
    const address = request.ip;
    if (!address || address.length > MAX_ADDRESS_LENGTH) return UNKNOWN;
    return remembered(this.byAddress, address, networkOf);
  }

  idOfCall(input: unknown, context: unknown): string {
    const name = this.clientOfCall?.(input, context);
    // No pipe has checked the payload yet, so a field of it can hold anything.
    const isName = typeof name === 'number' || (typeof name === 'string' && name !== '');
    return isName ? this.idOfName(String(name)) : UNNAMED_CALLS;
  }

  idOfName(name: string): string {
    return remembered(this.byName, name, digestOf);
  }
}

function remembered(
  ids: LRUCache<string, string>,
  text: string,
  derive: (text: string) => string,
): string {
  let id = ids.get(text);
  if (id === undefined) ids.set(text, (id = derive(text)));
  return id;
}

/**
 * Hashes the name, because it may be an API key, and anyone who can list Redis's keys would see it.
 */
function digestOf(name: string): string {
  return `name:${createHash('sha256').update(name).digest('base64url').slice(0, 22)}`;
}

/** IPv6 addresses are grouped by /64 network, because one subscriber can use any address in it. */
function networkOf(text: string): string {
  const bare = text.replace(WITH_PORT, '$1$2');
  if (!ipaddr.isValid(bare)) return UNKNOWN;
  const address = ipaddr.process(bare);
  if (address instanceof ipaddr.IPv4) return `ip:${address.toString()}`;
  const network = address.parts.slice(0, 4).map((part) => part.toString(16));
  return `ip:${network.join(':')}::/64`;
}
