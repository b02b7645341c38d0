import { Injectable, Logger } from '@nestjs/common';
import { Interval } from '@nestjs/schedule';
import { Transactions } from '../../../lib/index.js';
import { safeMessage } from '../../../lib/support/safe-errors.js';
import { untraced } from '../../../lib/support/without-context.js';
import { BASKET_KEPT_DAYS } from './basket.entity.js';

const SWEEP_EVERY_MS = 60_000;
/** Few enough that a sale never waits long behind one statement's locks. */
const ROWS_PER_DELETE = 1000;
const HOURS_KEPT = { deduction_receipts: 24, baskets: BASKET_KEPT_DAYS * 24 };
const DELETE_EXPIRED = `DELETE FROM ??
  WHERE created_at < UTC_TIMESTAMP(3) - INTERVAL ? HOUR ORDER BY created_at LIMIT ?`;

/** Forgets old idempotency keys and baskets. Every instance does, since deleting twice is harmless. */
@Injectable()
export class ReceiptSweeper {
  private readonly logger = new Logger('Receipts');

  constructor(private readonly transactions: Transactions) {}

  @Interval(SWEEP_EVERY_MS)
  async sweep(): Promise<void> {
    try {
      for (const [table, hours] of Object.entries(HOURS_KEPT)) {
        while ((await untraced(() => this.deleteSome(table, hours))) === ROWS_PER_DELETE);
      }
    } catch (error) {
      this.logger.debug(`Expired rows stay until the next sweep: ${safeMessage(error)}`);
    }
  }

  private deleteSome(table: string, hours: number): Promise<number> {
    return this.transactions.run(async ({ manager }) => {
      const result: { affectedRows: number } = await manager.query(DELETE_EXPIRED, [
        table,
        hours,
        ROWS_PER_DELETE,
      ]);
      return result.affectedRows;
    });
  }
}
