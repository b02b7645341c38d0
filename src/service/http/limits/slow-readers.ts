import type { Socket } from 'node:net';
import type { Refusals } from './refusals.js';

const CHECK_EVERY_MS = 100;

/**
 * An answer stays in this process until the kernel takes it, and the kernel takes only a little more
 * than the client reads. Node limits neither the size of such answers nor the wait. When they are
 * too many, the oldest go. Refusing new requests would let a few idle clients lock out all others.
 */
export class SlowReaders {
  private readonly sockets = new Set<Socket>();
  /** The sockets with unsent bytes, oldest first. `written` changes when a new answer is queued. */
  private readonly stuck = new Map<Socket, { since: number; written: number }>();
  private readonly timer = setInterval(() => this.check(), CHECK_EVERY_MS).unref();

  constructor(
    private readonly limits: { maxUnsentBytes: number; timeoutMs: number },
    private readonly refusals: Refusals,
  ) {}

  watch(socket: Socket): void {
    this.sockets.add(socket);
    socket.once('close', () => this.forget(socket));
  }

  stop(): void {
    clearInterval(this.timer);
  }

  /** Runs on a timer, so that an answer which leaves at once pays nothing. */
  private check(): void {
    const now = performance.now();
    let unsentBytes = 0;
    for (const socket of this.sockets) {
      unsentBytes += socket.writableLength;
      this.note(socket, now);
    }

    for (const [socket, { since }] of this.stuck) {
      const isOverdue = now - since > this.limits.timeoutMs;
      if (!isOverdue && unsentBytes <= this.limits.maxUnsentBytes) break;
      this.refusals.count(isOverdue ? 'slow-reader' : 'unsent-bytes');
      unsentBytes -= socket.writableLength;
      this.forget(socket);
      // After an orderly close, the kernel would keep its part of the answer and go on trying.
      socket.resetAndDestroy();
    }
  }

  private note(socket: Socket, now: number): void {
    const written = socket.writableLength > 0 ? socket.bytesWritten : undefined;
    if (this.stuck.get(socket)?.written === written) return;
    this.stuck.delete(socket);
    if (written !== undefined) this.stuck.set(socket, { since: now, written });
  }

  private forget(socket: Socket): void {
    this.sockets.delete(socket);
    this.stuck.delete(socket);
  }
}
