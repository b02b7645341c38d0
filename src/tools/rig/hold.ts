import { withDeadline } from '../../lib/support/deadline.js';

/** Is given each chunk that a client sends, as Latin-1 text. */
export type Match = RegExp | ((text: string) => boolean);

export interface HoldOptions {
  /** Only on a connection that has sent this since the hold was set: one write's COMMIT, say. */
  after?: Match;
  /** Every matching connection until the release, and not only the first. */
  every?: boolean;
}

/** Traffic that a proxy keeps back. All that follows it on the same connection waits behind it. */
export class Hold {
  /** Resolves when something is held. A held reply means that the server has done the work. */
  readonly reached: Promise<void>;
  released = false;
  private markReached!: () => void;
  private taken = false;
  private readonly primed = new WeakSet<object>();

  constructor(
    readonly direction: 'request' | 'reply',
    private readonly match: Match,
    private readonly options: HoldOptions,
    private readonly onRelease: () => void,
  ) {
    this.reached = new Promise((resolve) => (this.markReached = resolve));
  }

  release(): void {
    this.released = true;
    this.onRelease();
  }

  /** Called by the proxy for each request: does this hold apply to it? */
  takes(text: string, connection: object): boolean {
    const { after, every } = this.options;
    if (this.taken && !every) return false;
    if (after && !this.primed.has(connection)) {
      if (matches(after, text)) this.primed.add(connection);
      return false;
    }
    if (!matches(this.match, text)) return false;
    return (this.taken = true);
  }

  /** Called by the proxy when it keeps bytes back for this hold. */
  caught(): void {
    this.markReached();
  }
}

/** Waits until any of the holds has caught something, and rejects if none does. */
export async function reached(...holds: Hold[]): Promise<void> {
  const first = Promise.race(holds.map((hold) => hold.reached));
  await withDeadline(first, 20_000, 'The traffic that was to be held');
}

function matches(match: Match, text: string): boolean {
  return typeof match === 'function' ? match(text) : text.search(match) >= 0;
}
