import type { LogPosition } from '../../stores/database/own-sql.js';

/**
 * The position in the log that an instance had reached when it began a load. The loaded value reflects
 * every change up to that position. It may or may not reflect the later ones.
 */
export interface Stamp extends Readonly<LogPosition> {
  /** A token in the database. When it is replaced, every copy from before is outdated. */
  readonly epoch: string;
}

/** The stamp of an instance that has not read the log yet. */
export const NO_STAMP: Stamp = { epoch: 'none', position: 0, token: 'none' };

export function encodeStamp({ epoch, position, token }: Stamp): string {
  return `${epoch}/${position}/${token}`;
}

/** Gives nothing for text in any other form. */
export function decodeStamp(text: string): Stamp | undefined {
  const [, epoch, position, token] = /^(\S+)\/(\d{1,15})\/(\w+)$/.exec(text) ?? [];
  return epoch && token ? { epoch, position: Number(position), token } : undefined;
}
