import { Injectable } from '@nestjs/common';
import type { Change } from './change.js';

/** Keys that this instance has written and Redis may still hold in their old state. */
@Injectable()
export class DirtyKeys {
  /** A count, since writes to one key can overlap. */
  private readonly writes = new Map<string, number>();

  has(cache: string, key: string): boolean {
    return this.writes.size > 0 && this.writes.has(`${cache}:${key}`);
  }

  mark(changes: Change[]): void {
    this.count(changes, +1);
  }

  clear(changes: Change[]): void {
    this.count(changes, -1);
  }

  private count(changes: Change[], step: number): void {
    for (const id of changes.flatMap(({ cache, keys }) => keys.map((key) => `${cache}:${key}`))) {
      const writes = (this.writes.get(id) ?? 0) + step;
      if (writes > 0) this.writes.set(id, writes);
      else this.writes.delete(id);
    }
  }
}
