import { isIP } from 'node:net';
import type { ConnectionOptions } from 'node:tls';

/**
 * The TLS options for one server. Hosted services route by the server name that a client sends
 * (SNI), and ioredis sends none by itself. SNI does not allow an IP address. A `servername` in the
 * given options takes precedence.
 */
export function withServerName(
  tls: ConnectionOptions | undefined,
  host = '',
): ConnectionOptions | undefined {
  // A URL has its IPv6 address in brackets.
  if (!tls || isIP(host) || host.startsWith('[')) return tls;
  return { ...tls, servername: tls.servername ?? host };
}
