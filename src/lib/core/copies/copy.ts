import { hash } from 'node:crypto';
import type { Stamped } from '../log/freshness.js';

/** A value in its serialised form, so that a hit does not have to parse or serialise anything. */
export interface Found {
  kind: 'found';
  body: string;
  etag: string;
}

export interface Absent {
  kind: 'absent';
}

export type Content = Found | Absent;
export const ABSENT: Absent = { kind: 'absent' };

export function toContent(body: string | undefined): Content {
  return body === undefined ? ABSENT : { kind: 'found', body, etag: etagOf(body) };
}

/** A strong ETag. It comes from the body, so it changes even when a version column does not. */
export function etagOf(body: string): string {
  return `"${hash('sha256', body, 'base64url').slice(0, 27)}"`;
}

export function isSame(a: Content, b: Content): boolean {
  return a.kind === 'found' && b.kind === 'found' ? a.etag === b.etag : a.kind === b.kind;
}

export type StaleReason = 'expired' | 'origin-busy' | 'origin-failed';

/** What a read gives, and which layer gave it. Times are those of `Clock`. */
export type Answer =
  | (Found & { source: 'local' | 'redis'; expiresAt: number })
  | (Absent & { source: 'absent'; expiresAt: number })
  | (Absent & { source: 'bloom' })
  | (Content & { source: 'origin'; stored: boolean })
  | (Found & { source: 'stale'; expiresAt: number; reason: StaleReason });

export type Source = Answer['source'];

export const RULED_OUT: Answer = { kind: 'absent', source: 'bloom' };

/**
 * Content with its lifetime. After `expiresAt` it may be served only
 * marked as stale, until `usableUntil`.
 */
export interface Copy extends Stamped {
  content: Content;
  expiresAt: number;
  usableUntil: number;
}

/** An answer, with what the check needs in order to give it to another reader too. */
export interface StampedAnswer {
  answer: Answer;
  stamped: Stamped & Partial<Pick<Copy, 'expiresAt'>>;
  /** If the value was just loaded: the stamp and time of its query. Those of `stamped` may be older. */
  query?: Stamped;
  /** See `Loaded`. */
  narrowerTags?: Promise<readonly string[]>;
}

/**
 * What Redis held for a key. `fillId` is the token of the lease that stored it, or ''.
 * `Leases.take` uses it to see whether the entry has been replaced since this lookup.
 */
export type Lookup =
  /** It has passed the check. It may still have expired. */
  | { kind: 'current'; copy: Copy; fillId: string }
  /** `copy` is there if Redis held one that did not pass. */
  | { kind: 'miss'; copy?: Copy; fillId: string }
  | { kind: 'unreachable'; copy?: undefined };

export function hit({ content, expiresAt }: Copy, layer: 'local' | 'redis'): Answer {
  if (content.kind === 'absent') return { kind: 'absent', source: 'absent', expiresAt };
  return { kind: 'found', body: content.body, etag: content.etag, source: layer, expiresAt };
}

/** A 404 is never served stale: it might hide something that exists by now. */
export function stale(copy: Copy | undefined, reason: StaleReason): Answer | undefined {
  if (copy?.content.kind !== 'found') return undefined;
  return { ...copy.content, source: 'stale', expiresAt: copy.expiresAt, reason };
}
