import { Logger } from '@nestjs/common';
import { safeMessage } from './safe-errors.js';

/**
 * Recovery is logged only after this long without a failure. When only some calls fail, as with one
 * dead shard, a single success does not prove recovery.
 */
const QUIET_MS = 1000;

/** Logs once when something breaks and once when it recovers, and not each failure in between. */
export class StateLog {
  private readonly logger: Logger;
  private state: 'working' | 'broken' | 'mending' = 'working';
  private mended: NodeJS.Timeout | undefined;

  constructor(context: string) {
    this.logger = new Logger(context);
  }

  broken(message: string, cause?: unknown): void {
    if (this.state === 'working') {
      const why =
        cause instanceof Error &&
        safeMessage(cause)
          .trim()
          .replace(/\s*\n\s*/g, ' ');
      this.logger.warn(why ? `${message}: ${why}` : message);
    }
    this.state = 'broken';
    clearTimeout(this.mended);
  }

  working(message: string): void {
    if (this.state !== 'broken') return;
    this.state = 'mending';
    this.mended = setTimeout(() => {
      this.state = 'working';
      this.logger.log(message);
    }, QUIET_MS).unref();
  }
}
