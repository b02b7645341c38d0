import { Injectable } from '@nestjs/common';
import { Clock } from '../support/clock.js';
import { Switches } from '../support/defences.js';
import { Timing } from './timing.js';

/** A stretch in which this instance missed no invalidation. Compared by identity. */
export interface Term {
  readonly epoch: string;
}

/** What a read notes before it looks anything up. */
export interface Stamp {
  readonly at: number;
  /** Missing when there was no trust. */
  readonly term: Term | undefined;
}

/**
 * Whether cached copies may be served unmarked. A cache cannot know what it was not told, so
 * trust is a lease: it runs out by itself unless the heartbeat keeps proving it.
 */
@Injectable()
export class Trust {
  private term: Term | undefined;
  private until = -Infinity;
  /** With the `heartbeat` defence off, the first proof is believed for ever. */
  private readonly blind: boolean;

  constructor(
    private readonly clock: Clock,
    private readonly timing: Timing,
    switches: Switches,
  ) {
    this.blind = !switches.isOn('heartbeat');
  }

  /** The term in force, or nothing while there is no trust. */
  current(now = this.clock.now()): Term | undefined {
    return now < this.until ? this.term : undefined;
  }

  stamp(): Stamp {
    const at = this.clock.now();
    return { at, term: this.current(at) };
  }

  /** Whether every invalidation since the stamp, up to the bound, has reached us and Redis. */
  covers(stamp: Stamp, now?: number): stamp is Stamp & { term: Term } {
    return stamp.term !== undefined && stamp.term === this.current(now);
  }

  /** Whether what was read from MySQL after the stamp is within the bound without any proof. */
  isRecent(stamp: Stamp, now: number): boolean {
    return now - stamp.at < this.timing.boundMs;
  }

  /** Takes the proof of a beat that began at `since`. */
  extend(epoch: string, since: number): void {
    if (this.term?.epoch !== epoch) this.term = { epoch };
    this.until = this.blind ? Infinity : since + this.timing.trustMs;
  }

  /** Something may have been missed. No later beat vouches for the copies made so far. */
  revoke(): void {
    if (!this.blind) this.term = undefined;
  }
}
