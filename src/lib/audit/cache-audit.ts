import type { Freshness } from '../core/log/freshness.js';
import type { Timing } from '../core/log/timing.js';
import type { Cache } from '../caches/cache.js';
import { type Content, type Copy, isSame } from '../core/copies/copy.js';
import { backgroundRead, EVERY_DEFENCE } from '../core/read-request.js';
import type { AuditSample } from './audit-sample.js';

const SUSPECTS_PER_TURN = 200;

/** A copy that a reader would get unmarked. */
interface Served {
  /**
   * Distinguishes this copy from one that replaces it: the local copy object, or an entry's `fill`
   * token.
   */
  id: Copy | string;
  content: Content;
}

/** The result of one audit query, counted in keys. */
export interface Findings {
  checked: number;
  suspected: number;
  violations: string[];
}

/**
 * Compares one cache with the database. One mismatch proves nothing, because a write may have just
 * committed. Two mismatches prove nothing either, because there may have been a second write:
 *
 *     auditor: see v1 ........... read v2 ..bound.. see v2 ........... read v3
 *     writer:         commit v2                            commit v3
 *
 * So a key counts as a violation only if the same copy was wrong when first seen, and is still
 * served one bound later.
 */
export class CacheAudit {
  private readonly suspects = new Map<string, { copyIds: Served['id'][]; dueAt: number }>();

  constructor(
    readonly cache: Cache,
    readonly sample: AuditSample,
    private readonly freshness: Freshness,
    private readonly timing: Timing,
  ) {}

  /** Sends at most one query. */
  async turn(): Promise<Findings> {
    const { cache, freshness, timing } = this;
    const served = await this.observe(await this.chooseKeys(freshness.reader().at));
    const findings: Findings = { checked: served.size, suspected: 0, violations: [] };
    if (served.size === 0) return findings;

    // Read the copies first and the database second. If they differ, the copy is then the older
    // one.
    const loaded = await Promise.all(
      [...served.keys()].map((key) =>
        cache.path.throughGate(backgroundRead('audit', key, EVERY_DEFENCE, freshness.reader())),
      ),
    );
    const dueAt = freshness.reader().at + timing.boundMs;
    for (const [index, [key, copies]] of [...served].entries()) {
      const truth = loaded[index]!.content;
      const copyIds = copies.filter(({ content }) => !isSame(content, truth)).map(({ id }) => id);
      const earlier = this.suspects.get(key);
      this.suspects.delete(key);
      if (earlier?.copyIds.some((id) => copyIds.includes(id))) {
        findings.violations.push(key);
      } else if (copyIds.length > 0) {
        findings.suspected++;
        this.suspects.set(key, { copyIds, dueAt });
      }
    }
    return findings;
  }

  /** A suspected key is skipped until its second check is due. Then it goes before other keys. */
  private async chooseKeys(now: number): Promise<string[]> {
    const due = [...this.suspects].filter(([, { dueAt }]) => dueAt <= now).map(([key]) => key);
    if (due.length >= SUSPECTS_PER_TURN) return due.slice(0, SUSPECTS_PER_TURN);
    const sampled = new Set(await this.sample.next(now));
    return [...due, ...[...sampled].filter((key) => !this.suspects.has(key))];
  }

  /**
   * Gives the served copies of each key. A key with none is left out, and is no longer suspected.
   */
  private async observe(keys: string[]): Promise<Map<string, Served[]>> {
    const copies = await Promise.all(keys.map((key) => this.servedCopies(key)));
    const served = new Map<string, Served[]>();
    keys.forEach((key, index) => {
      if (copies[index]!.length > 0) served.set(key, copies[index]!);
      else this.suspects.delete(key);
    });
    return served;
  }

  private async servedCopies(key: string): Promise<Served[]> {
    const reader = this.freshness.reader();
    const local = this.cache.local.inspect(key, reader.at);
    const copies: Served[] = local ? [{ id: local, content: local.content }] : [];
    const lookup = await this.cache.path.entries.lookUp(key, reader);
    if (lookup.kind === 'current' && reader.at < lookup.copy.freshUntil) {
      copies.push({ id: lookup.fill, content: lookup.copy.content });
    }
    return copies;
  }
}
