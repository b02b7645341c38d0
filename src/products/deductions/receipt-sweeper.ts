import { Injectable, Logger } from '@nestjs/common';
import { Interval } from '@nestjs/schedule';
import { Transactions } from '../../lib/index.js';

const SWEEP_EVERY_MS = 60_000;
/** Few enough that a sale never waits long behind one statement's locks. */
const ROWS_PER_DELETE = 1000;
const DELETE_EXPIRED = `DELETE FROM deduction_receipts
  WHERE created_at < UTC_TIMESTAMP(3) - INTERVAL 24 HOUR ORDER BY created_at LIMIT ?`;

/** Forgets idempotency keys after a day. Every instance does, since deleting twice is harmless. */
@Injectable()
export class ReceiptSweeper {
  private readonly logger = new Logger('Receipts');

  constructor(private readonly transactions: Transactions) {}

  @Interval(SWEEP_EVERY_MS)
  async sweep(): Promise<void> {
    try {
      while ((await this.deleteSome()) === ROWS_PER_DELETE);
    } catch (error) {
      this.logger.debug(`Expired receipts stay until the next sweep: ${String(error)}`);
    }
  }

  private deleteSome(): Promise<number> {
    return this.transactions.run(async ({ manager }) => {
      const result: { affectedRows: number } = await manager.query(DELETE_EXPIRED, [
        ROWS_PER_DELETE,
      ]);
      return result.affectedRows;
    });
  }
}
