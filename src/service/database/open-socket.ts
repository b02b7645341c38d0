import { connect, type Socket } from 'node:net';

/**
 * The socket that mysql2 would open, except that it tells TLS whom it leads to. For an IP address,
 * mysql2 gives TLS no name, and Node then checks the certificate against `localhost`. mysql2 passes
 * on no option for this, so we set the field that Node itself sets when it looks up a name.
 */
export function openSocket(host: string, port: number): Socket {
  return Object.assign(connect({ host, port, noDelay: true, keepAlive: true }), { _host: host });
}
