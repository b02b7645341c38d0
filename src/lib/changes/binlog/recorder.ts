import { Injectable } from '@nestjs/common';
import { BinlogServer } from '../../database/binlog/binlog-server.js';
import { Caches } from '../caches.js';
import type { Change } from '../change.js';
import { Outbox } from '../outbox.js';

/** Makes the changes that the binlog shows into recorded writes, like those of the application. */
@Injectable()
export class Recorder {
  /** How many keys it has recorded. */
  keys = 0;

  constructor(
    private readonly server: BinlogServer,
    private readonly outbox: Outbox,
    private readonly caches: Caches,
  ) {}

  /**
   * The outbox row comes first. An event can arrive before its commit is visible, and a reader
   * would then store the old value again. But MySQL commits in the order of its log, so once our
   * row has committed, so has theirs. The row reaches every instance, with or without Redis.
   */
  async record(changes: Change[]): Promise<void> {
    await this.server.commit((manager) => this.outbox.add(manager, changes));
    await this.caches.invalidate(changes).catch(() => undefined);
    for (const { keys } of changes) this.keys += keys.length;
  }
}
