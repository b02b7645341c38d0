import { Injectable } from '@nestjs/common';

export type FeedState = 'none' | 'current' | 'behind';

/** Whether something, such as the binlog, tells a cache of rows that plain SQL changed. */
@Injectable()
export class ChangeFeed {
  private readonly feeds = new Map<string, () => FeedState>();

  attach(cache: string, state: () => FeedState): void {
    this.feeds.set(cache, state);
  }

  stateOf(cache: string): FeedState {
    return this.feeds.get(cache)?.() ?? 'none';
  }
}
