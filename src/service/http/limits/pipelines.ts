import type { ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import type { Refusals } from './refusals.js';

const MAX_WAITING_PER_CONNECTION = 128;

/**
 * A client may pipeline: send many requests on one connection without waiting for the answers. Node
 * starts all of them at once and keeps every answer in memory. Here each waits until the answer
 * before it has been sent, so a connection has one request in flight and one unsent answer at most.
 */
export class Pipelines {
  private readonly waitingOn = new WeakMap<Socket, { requests: number }>();
  private waiting = 0;

  constructor(
    private readonly maxWaiting: number,
    private readonly refusals: Refusals,
  ) {}

  /** Calls `start` when it is this response's turn, or never if the connection ends before that. */
  enqueue(response: ServerResponse, start: () => void): void {
    const { socket } = response.req;
    // Node goes on parsing the bytes that it had read before the connection was closed.
    if (socket.destroyed) return;
    const queue = this.queueOf(socket);
    if (queue.requests >= MAX_WAITING_PER_CONNECTION || this.waiting >= this.maxWaiting) {
      // A refusal would have to wait in the same queue, so the only answer is to hang up.
      this.refusals.count('pipelining');
      socket.destroy();
      return;
    }

    queue.requests++;
    this.waiting++;
    response.once('socket', () => {
      if (socket.destroyed) return;
      queue.requests--;
      this.waiting--;
      // Node is still handing over the socket. This also lets other connections have their turn.
      setImmediate(start);
    });
  }

  private queueOf(socket: Socket): { requests: number } {
    const known = this.waitingOn.get(socket);
    if (known) return known;
    const queue = { requests: 0 };
    this.waitingOn.set(socket, queue);
    socket.once('close', () => (this.waiting -= queue.requests));
    return queue;
  }
}
