import { Logger } from '@nestjs/common';
import { safeStack } from './safe-errors.js';

/** A message may quote what a client sent, so the number of different ones has a limit. */
const MAX_MESSAGES = 50;

/** Warns of a mistake in the app's code. It will happen on every request, so once is enough. */
export class OnceLog {
  private readonly logger: Logger;
  private readonly said = new Set<string>();

  constructor(context: string) {
    this.logger = new Logger(context);
  }

  warn(message: string, cause?: unknown): void {
    if (this.said.has(message) || this.said.size >= MAX_MESSAGES) return;
    this.said.add(message);
    this.logger.warn(cause instanceof Error ? `${message}\n${safeStack(cause)}` : message);
  }
}
