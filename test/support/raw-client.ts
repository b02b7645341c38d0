import { once } from 'node:events';
import { connect } from 'node:net';
import { waitFor } from '../../src/tools/rig/wait.js';
import { atEndOfFile } from './cleanup.js';

/** A request's line and headers, as they go on the wire. */
export function head(line: string, headers: Record<string, string | number> = {}): string {
  const fields = Object.entries({ host: 'test', ...headers }).map((field) => field.join(': '));
  return [`${line} HTTP/1.1`, ...fields, '\r\n'].join('\r\n');
}

/** One connection that sends exactly what it is told, for what no HTTP client would do. */
export async function rawClient(url: string) {
  const { hostname, port } = new URL(url);
  const socket = connect(Number(port), hostname);
  atEndOfFile(() => void socket.destroy());
  const client = {
    socket,
    received: '',
    statuses: () => [...client.received.matchAll(/HTTP\/1\.1 (\d+) /g)].map((line) => +line[1]),
    /** The statuses, once this many answers have begun to arrive. */
    async answers(count = 1) {
      await waitFor(() => client.statuses().length >= count);
      return client.statuses();
    },
    closed: () => waitFor(() => socket.destroyed),
  };
  socket.on('data', (bytes) => (client.received += bytes.toString('latin1')));
  // A server that hangs up on unread bytes resets the connection.
  socket.on('error', () => {});
  await once(socket, 'connect');
  return client;
}
