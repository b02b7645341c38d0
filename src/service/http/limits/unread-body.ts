import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import { DEFAULT_BODY_LIMIT_BYTES } from '../json-body.js';

const LINGER_MS = 1000;

/**
 * When a request is answered without its body being read, as with a 401, Node reads the body anyway
 * and throws it away, to keep the connection. That is worth it only for a small body. For a large
 * one, or one of unknown length, the connection ends unless the route has read all of it.
 */
export function hangUpIfBodyStaysUnread(request: IncomingMessage, response: ServerResponse): void {
  const { 'content-length': length = 0, 'transfer-encoding': chunked } = request.headers;
  if (!chunked && Number(length) <= DEFAULT_BODY_LIMIT_BYTES) return;
  // A pipelined request may have arrived whole. Reading here would end it before the route listens.
  if (request.complete) return;

  const { shouldKeepAlive } = response;
  const { socket } = request;
  response.shouldKeepAlive = false;
  // Node discards a body only if nobody has begun to read it.
  request.read(0);
  // Node ends a connection by calling this, after the answer.
  socket.destroySoon = () => linger(socket);
  request.once('end', () => (response.shouldKeepAlive = shouldKeepAlive));
}

/** Closing with bytes unread resets the connection. A client that is still sending loses the answer. */
function linger(socket: Socket): void {
  socket.end();
  const timer = setTimeout(() => socket.destroy(), LINGER_MS).unref();
  socket.once('close', () => clearTimeout(timer));
}
