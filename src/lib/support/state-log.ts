import { Logger } from '@nestjs/common';

/** Logs when something breaks and when it mends, not each failure in between. */
export class StateLog {
  private readonly logger: Logger;
  private state: 'working' | 'broken' = 'working';

  constructor(context: string) {
    this.logger = new Logger(context);
  }

  broken(message: string, cause?: unknown): void {
    if (this.state === 'broken') return;
    this.state = 'broken';
    this.logger.warn(cause instanceof Error ? `${message}: ${cause.message}` : message);
  }

  working(message: string): void {
    if (this.state === 'working') return;
    this.state = 'working';
    this.logger.log(message);
  }
}
