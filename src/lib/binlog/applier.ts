import type { AnyBinlogEvent } from '@vlasky/zongji';
import type { Clock } from '../support/clock.js';
import type { BinlogSource, Position } from './binlog-server.js';
import type { EventParser } from './event-parser.js';
import { EventStream } from './event-stream.js';
import type { Recorder } from './recorder.js';

/** The link counts as dead after this long without data: eight of the server's heartbeats. */
const SILENCE_MS = 2000;

/** Parses events as they arrive and records what they changed, until it is closed or fails. */
export class Applier {
  /** Every change before this has been applied. */
  appliedUpTo: Position;
  private readonly stream: EventStream;
  private applying = false;
  private failure: { error: unknown } | undefined;
  private lastData: { bytes: number; at: number };

  constructor(
    source: BinlogSource,
    private readonly parser: EventParser,
    private readonly recorder: Recorder,
    private readonly clock: Clock,
  ) {
    this.appliedUpTo = parser.parsedUpTo;
    this.lastData = { bytes: 0, at: clock.now() };
    this.stream = new EventStream(source, parser.parsedUpTo, {
      wantsRowsOf: (table) => parser.wantsRowsOf(table),
      onEvent: (event) => this.receive(event),
      onError: (error) => this.fail(error),
    });
  }

  throwIfBroken(): void {
    if (this.failure) throw this.failure.error;
    const now = { bytes: this.stream.bytesReceived, at: this.clock.now() };
    if (now.bytes !== this.lastData.bytes) this.lastData = now;
    if (now.at - this.lastData.at > SILENCE_MS) throw new Error('the link to MySQL went silent');
  }

  close(): void {
    this.fail(new Error('the applier was closed'));
  }

  private receive(event: AnyBinlogEvent): void {
    try {
      this.parser.parse(event);
    } catch (error) {
      return this.fail(error);
    }
    if (!this.applying) this.catchUp().catch((error: unknown) => this.fail(error));
  }

  /** The transactions that arrive while some are being recorded are recorded together next. */
  private async catchUp(): Promise<void> {
    this.applying = true;
    while (!this.failure && this.appliedUpTo !== this.parser.parsedUpTo) {
      // Read these before the `await`, because the parser advances during it.
      const { parsedUpTo, committed } = this.parser;
      if (!committed.isEmpty) await this.recorder.record(committed.take(), parsedUpTo);
      this.appliedUpTo = parsedUpTo;
    }
    this.applying = false;
  }

  private fail(error: unknown): void {
    if (this.failure) return;
    this.failure = { error };
    this.stream.close();
  }
}
