import { z } from 'zod';
import { decodeStamp, encodeStamp, type Stamp } from '../log/stamp.js';
import { ABSENT, type Content, etagOf } from './copy.js';

/**
 * What Redis holds for a key: one line, `fillId stamp graceMs etag`, and then the body. The line ends
 * in the tags, as JSON, if there are any.
 */
export interface Entry {
  /** The token of the lease that stored it, in hex. It tells one fill from the next. */
  fillId: string;
  stamp: Stamp;
  /** The last part of the Redis key's TTL, in which the entry has expired. */
  graceMs: number;
  content: Content;
  /** What it depends on besides its own key. */
  tags: string[];
}

const HEADER = /^([0-9a-f]+) (\S+) (\d+) (\S+)(?: ([^\n]+))?\n/;
const TAGS = z.array(z.string());
const ABSENT_TAG = 'absent';

export function encodeEntry({ fillId, stamp, graceMs, content, tags }: Entry): string {
  const { etag, body } = content.kind === 'found' ? content : { etag: ABSENT_TAG, body: '' };
  const json = tags.length === 0 ? '' : ` ${JSON.stringify(tags)}`;
  return `${fillId} ${encodeStamp(stamp)} ${graceMs} ${etag}${json}\n${body}`;
}

/** Gives nothing if the value has another format or is damaged. The ETag serves as its checksum. */
export function decodeEntry(value: string): Entry | undefined {
  const [header, fillId, stampText = '', graceMs, etag, json] = HEADER.exec(value) ?? [];
  const stamp = decodeStamp(stampText);
  const tags = json === undefined ? [] : decodeTags(json);
  if (!header || !fillId || !stamp || !etag || !tags) return undefined;
  const body = value.slice(header.length);
  if (etag !== (body === '' ? ABSENT_TAG : etagOf(body))) return undefined;
  const content: Content = body === '' ? ABSENT : { kind: 'found', body, etag };
  return { fillId, stamp, graceMs: Number(graceMs), content, tags };
}

function decodeTags(json: string): string[] | undefined {
  try {
    return TAGS.parse(JSON.parse(json));
  } catch {
    return undefined;
  }
}
