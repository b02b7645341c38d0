import { z } from 'zod';
import { decodeStamp, encodeStamp, type Stamp } from '../../changes/stamp.js';
import { ABSENT, type Content } from './answer.js';
import { etagOf } from './etag.js';

/**
 * What Redis holds for a key: one line, `fill stamp graceMs etag`, and then the body. The line ends
 * in `[version, …tags]`, as JSON, unless the version is 1 and there are no tags.
 */
export interface Entry {
  /** The token of the lease that stored it, in hex. It tells one fill from the next. */
  fill: string;
  stamp: Stamp;
  /** The last part of the Redis key's TTL, in which the entry is no longer fresh. */
  graceMs: number;
  content: Content;
  /** The `version` setting of the cache that stored the entry. */
  version: number;
  /** What it depends on besides its own key. */
  tags: string[];
}

const HEADER = /^([0-9a-f]+) (\S+) (\d+) (\S+)(?: ([^\n]+))?\n/;
const EXTRAS = z.tuple([z.number()], z.string());
const ABSENT_TAG = 'absent';

export function encodeEntry({ fill, stamp, graceMs, content, version, tags }: Entry): string {
  const { etag, body } = content.kind === 'found' ? content : { etag: ABSENT_TAG, body: '' };
  const extras = version === 1 && tags.length === 0 ? '' : ` ${JSON.stringify([version, ...tags])}`;
  return `${fill} ${encodeStamp(stamp)} ${graceMs} ${etag}${extras}\n${body}`;
}

/** Gives nothing if the value has another format or is damaged. The ETag serves as its checksum. */
export function decodeEntry(value: string): Entry | undefined {
  const [header, fill, stampText = '', graceMs, etag, json] = HEADER.exec(value) ?? [];
  const stamp = decodeStamp(stampText);
  const [version, ...tags] = json === undefined ? [1] : decodeExtras(json);
  if (!header || !fill || !stamp || !etag || version === undefined) return undefined;
  const body = value.slice(header.length);
  if (etag !== (body === '' ? ABSENT_TAG : etagOf(body))) return undefined;
  const content: Content = body === '' ? ABSENT : { kind: 'found', body, etag };
  return { fill, stamp, graceMs: Number(graceMs), content, version, tags };
}

function decodeExtras(json: string): z.infer<typeof EXTRAS> | [] {
  try {
    return EXTRAS.parse(JSON.parse(json));
  } catch {
    return [];
  }
}
