import { randomInt } from 'node:crypto';
import type { Socket } from 'node:net';
import type { AnyBinlogEvent } from '@vlasky/zongji';
import { withDeadline } from '../../support/deadline.js';
import type { LogSource } from './binlog-server.js';
import { explainRefusal, GapError } from './binlog.errors.js';
import { Decoder, type DecoderListener } from './decoder.js';
import type { Position } from './position.js';

/** An idle server says this often that it is still there. */
const HEARTBEAT_NS = 250_000_000;
/** Requests get a turn of the event loop after this much of the log has been decoded. */
const BYTES_PER_TURN = 128 * 1024;
/** The server cannot send the log from our position: it was purged, reset or cut short. */
const CANNOT_READ_BINLOG = 1236;
const PROBE_DEADLINE_MS = 5000;

type StreamError = Error & { errno?: number; fatal?: boolean; context?: StreamError };

export interface StreamListener extends DecoderListener {
  onEvent(event: AnyBinlogEvent): void;
}

/** One replication connection. It does not reconnect. */
export class EventStream {
  private readonly zongji: Decoder;
  private bytesThisTurn = 0;

  constructor(source: LogSource, from: Position, listener: StreamListener) {
    this.zongji = new Decoder(source, listener);
    this.zongji.on('error', (error) => listener.onError(classify(error)));
    this.zongji.on('binlog', (event) => {
      listener.onEvent(event);
      this.zongji.forgetTables(event);
      this.shareEventLoop(event);
    });
    this.zongji.start({
      // The server drops a replica when another takes its id. Real replicas have low ones.
      serverId: randomInt(2 ** 31, 2 ** 32),
      filename: from.file,
      position: from.offset,
    });
    // Queued ahead of the request for the log, which zongji sends after queries of its own.
    this.zongji.connection?.query(
      `SET @master_heartbeat_period = ${HEARTBEAT_NS}, @source_heartbeat_period = ${HEARTBEAT_NS}`,
      (error) => error && listener.onError(explainRefusal(error)),
    );
  }

  /** Counts skipped events too, so it stands still only when the link is silent. */
  get bytesReceived(): number {
    return socketOf(this.zongji.connection)?.bytesRead ?? 0;
  }

  close(): void {
    const { connection, ctrlConnection } = this.zongji;
    // Without its second connection zongji does not wait to KILL the first. The server notices by
    // itself, at its next heartbeat.
    ctrlConnection?.destroy();
    this.zongji.stop();
    // mysql2 only half-closes a socket, which a frozen server would leave open.
    for (const closed of [connection, ctrlConnection]) socketOf(closed)?.destroy();
  }

  private shareEventLoop(event: AnyBinlogEvent): void {
    this.bytesThisTurn += event.size;
    // zongji pauses and resumes the connection around a table map, and would undo our pause.
    if (this.bytesThisTurn < BYTES_PER_TURN || event.getTypeName() === 'TableMap') return;
    this.bytesThisTurn = 0;
    this.zongji.connection?.pause();
    setImmediate(() => this.zongji.connection?.resume());
  }
}

/** Resolves once the server has begun to send its log. Only asking proves that we may read it. */
export async function probe(source: LogSource, head: Position): Promise<void> {
  let stream: EventStream | undefined;
  const opened = new Promise((onEvent, onError) => {
    stream = new EventStream(source, head, { wantsRowsOf: () => false, onEvent, onError });
  });
  await withDeadline(opened, PROBE_DEADLINE_MS, 'Opening the log').finally(() => stream?.close());
}

function socketOf(connection: object | null): Socket | undefined {
  return (connection as { stream: Socket } | null)?.stream;
}

/** An error from neither the server nor the link is an event that zongji could not decode. */
function classify(emitted: StreamError): unknown {
  // zongji throws the server's refusals by way of an emitter, which under Jest wraps them.
  const error = emitted.context ?? emitted;
  const undecodable = error.errno === undefined && !error.fatal;
  if (undecodable || error.errno === CANNOT_READ_BINLOG) return new GapError(error.message);
  return explainRefusal(error);
}
