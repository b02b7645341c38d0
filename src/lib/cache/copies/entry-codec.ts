import { decodeStamp, encodeStamp, type Stamp } from '../../changes/stamp.js';
import { ABSENT, type Content } from './answer.js';
import { etagOf } from './etag.js';

/** What Redis holds for a key: one line, `fill stamp graceMs etag`, and then the body. */
export interface Entry {
  /** The token of the lease that stored it, in hex. It tells one fill from the next. */
  fill: string;
  stamp: Stamp;
  /** The last part of the Redis key's TTL, in which the entry is no longer fresh. */
  graceMs: number;
  content: Content;
}

const HEADER = /^([0-9a-f]+) (\S+) (\d+) (\S+)\n/;
const ABSENT_TAG = 'absent';

export function encodeEntry({ fill, stamp, graceMs, content }: Entry): string {
  const rest = content.kind === 'found' ? `${content.etag}\n${content.body}` : `${ABSENT_TAG}\n`;
  return `${fill} ${encodeStamp(stamp)} ${graceMs} ${rest}`;
}

/** Gives nothing for a value in another format, or a damaged one: the ETag is a checksum too. */
export function decodeEntry(value: string): Entry | undefined {
  const [header, fill, stampText = '', graceMs, etag] = HEADER.exec(value) ?? [];
  const stamp = decodeStamp(stampText);
  if (!header || !fill || !stamp || !etag) return undefined;
  const body = value.slice(header.length);
  if (etag !== (body === '' ? ABSENT_TAG : etagOf(body))) return undefined;
  const content: Content = body === '' ? ABSENT : { kind: 'found', body, etag };
  return { fill, stamp, graceMs: Number(graceMs), content };
}
