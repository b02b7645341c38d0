import { Injectable } from '@nestjs/common';
import type { Executor } from '../../stores/database/adapter.js';
import { ChangeTables, type OutboxRow } from '../../stores/database/change-tables.js';
import { Switches } from '../../support/defences.js';
import { Step } from '../../support/tracing/step.js';
import {
  type Change,
  changesOf,
  condense,
  isCacheName,
  isKeyTag,
  isOfTable,
  keysOnlyTag,
  tagsOf,
} from './tags.js';
import { tagsOfTrigger, type TriggerValues, withoutUnhashed } from './row-tags.js';
import { tagsOfOtherSpellings } from './spellings.js';

/** What a transaction changed, and the outbox row that says so. */
export interface RecordedWrite {
  tags: string[];
  /** Missing if nothing changed, or the `outbox` defence is off. */
  outboxId?: string;
}

export function tagsOfRow({ changes, tags }: OutboxRow): string[] {
  const others = JSON.parse(tags ?? '[]') as string[] | TriggerValues;
  if (!Array.isArray(others)) return tagsOfTrigger(others);
  return completed(JSON.parse(changes) as Change[], withoutUnhashed(others));
}

/**
 * Gives all the tags of a write. A write may name a cache's keys or its wide tag, but no table
 * rows. Cached lists of those rows must still be invalidated, so such a write also gets each
 * cache's `keysOnlyTag`.
 */
function completed(changes: Change[], others: string[]): string[] {
  const caches = [...changes.map(({ cache }) => cache), ...others.filter(isCacheName)];
  const keysOnly = others.some(isOfTable) ? [] : caches.map(keysOnlyTag);
  const spellings = changes.flatMap(tagsOfOtherSpellings);
  return [...new Set([...tagsOf(changes), ...spellings, ...others, ...keysOnly])];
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

  async add(transaction: Executor, given: string[]): Promise<RecordedWrite> {
    const condensed = condense(given);
    const changes = changesOf(condensed);
    const others = condensed.filter((tag) => !isKeyTag(tag));
    const tags = completed(changes, others);
    if (tags.length === 0 || !this.switches.isOn('outbox')) return { tags };
    const outboxId = await Step.time('outbox', () =>
      this.tables.addToOutbox(
        transaction,
        toAsciiJson(changes),
        others.length > 0 ? toAsciiJson(others) : undefined,
      ),
    );
    return { tags, outboxId };
  }
}

/** JSON that any character set can carry. A `latin1` connection would store `日本` as other text. */
export function toAsciiJson(value: unknown): string {
  return JSON.stringify(value).replace(
    /[\u0080-\uffff]/g,
    (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}
