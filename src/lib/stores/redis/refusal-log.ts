import { Logger } from '@nestjs/common';
import { LRUCache } from 'lru-cache';

const QUIET_MS = 60_000;

/**
 * Logs the errors that Redis replies with. Callers go on without Redis, so a missing permission or
 * a full server would otherwise go unseen. Each kind of error gets one line a minute.
 */
export class RefusalLog {
  private readonly logger = new Logger('Redis');
  private readonly logged = new LRUCache<string, true>({ max: 100, ttl: QUIET_MS });

  note(error: unknown): void {
    if (!(error instanceof Error) || error.name !== 'ReplyError') return;
    // The first two words identify the kind of error. Keys and addresses come later in the message.
    const kind = error.message.split(' ', 2).join(' ').replaceAll(/\d/g, '');
    if (this.logged.has(kind)) return;
    this.logged.set(kind, true);
    this.logger.warn(`Redis refused a command: ${JSON.stringify(error.message)}`);
  }
}
