import type { Clock } from '../support/clock.js';
import type { Hold } from './hold.js';

/** New callers may join a hold for this long. After that, other instances get their chance. */
const JOINING_MS = 50;

/** Gives nothing if the lock stayed busy. */
type Take = () => Promise<Hold | undefined>;

interface Share {
  taking: ReturnType<Take>;
  callers: number;
  /** Missing while the lock is being waited for. */
  takenAt?: number;
}

/**
 * Lets the callers on one instance hold a lock together. The first caller takes it from Redis,
 * callers that arrive soon afterwards share it, and the last one to finish releases it.
 */
export class SharedHolds {
  private readonly newest = new Map<string, Share>();

  constructor(private readonly clock: Clock) {}

  async join(key: string, take: Take): Promise<Hold | undefined> {
    const share = this.openShare(key) ?? this.start(key, take);
    share.callers++;
    const hold = await share.taking;
    if (!hold) return undefined;
    let leaving: Promise<void> | undefined;
    return { signal: hold.signal, release: () => (leaving ??= this.leave(key, share, hold)) };
  }

  private openShare(key: string): Share | undefined {
    const share = this.newest.get(key);
    const isOver = share?.takenAt !== undefined && this.clock.now() - share.takenAt > JOINING_MS;
    return isOver ? undefined : share;
  }

  private start(key: string, take: Take): Share {
    const share: Share = { taking: take(), callers: 0 };
    this.newest.set(key, share);
    share.taking.then(
      (hold) => (hold ? (share.takenAt = this.clock.now()) : this.close(key, share)),
      () => this.close(key, share),
    );
    return share;
  }

  private async leave(key: string, share: Share, hold: Hold): Promise<void> {
    if (--share.callers > 0) return;
    this.close(key, share);
    await hold.release();
  }

  private close(key: string, share: Share): void {
    if (this.newest.get(key) === share) this.newest.delete(key);
  }
}
