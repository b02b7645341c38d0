import { Injectable } from '@nestjs/common';
import { ChangeTables, type OutboxRow, type Queryable } from '../database/change-tables.js';
import { toAsciiJson } from '../support/ascii-json.js';
import { Switches } from '../support/defences.js';
import type { Change } from './change.js';
import { changesOf, condense, isWide, tagsOf } from './tags.js';

/** What a transaction changed, and the outbox row that says so. */
export interface Recorded {
  tags: string[];
  /** Missing if nothing changed, or the `outbox` defence is off. */
  outboxId?: string;
}

export function tagsOfRow({ changes, tags }: OutboxRow): string[] {
  return [...tagsOf(JSON.parse(changes) as Change[]), ...(JSON.parse(tags ?? '[]') as string[])];
}

/**
 * Records a write: one row, which lists what changed, commits with it. Writers share no row and no
 * counter, so they never wait for each other here. The `Mover` takes the row to the log later.
 */
@Injectable()
export class Outbox {
  constructor(
    private readonly tables: ChangeTables,
    private readonly switches: Switches,
  ) {}

  add(transaction: Queryable, changes: Change[]): Promise<Recorded> {
    return this.addTags(transaction, tagsOf(changes));
  }

  async addTags(transaction: Queryable, given: string[]): Promise<Recorded> {
    const tags = condense(given);
    if (tags.length === 0 || !this.switches.isOn('outbox')) return { tags };
    const wide = tags.filter(isWide);
    const outboxId = await this.tables.addToOutbox(
      transaction,
      toAsciiJson(changesOf(tags)),
      wide.length > 0 ? JSON.stringify(wide) : undefined,
    );
    return { tags, outboxId };
  }
}
