import { type Content, toContent } from '../copies/answer.js';
import type { CacheServices } from '../cache-services.js';
import type { Cache } from '../cache.js';
import { EntryStore } from '../copies/entry-store.js';
import { AuditSample } from './audit-sample.js';

const SUSPECTS_PER_TURN = 200;

/** A copy that a reader would get unmarked. `id` tells it from any copy that replaces it. */
interface Served {
  id: string;
  content: Content;
}

/** Keys, by what one query showed of them. */
export interface Findings {
  checked: number;
  suspected: number;
  violations: string[];
}

/**
 * Compares one cache with MySQL. One mismatch proves nothing, since a write may just have committed.
 * Nor do two, since a second write may have:
 *
 *     auditor: see v1 ........... read v2 ..bound.. see v2 ........... read v3
 *     writer:         commit v2                            commit v3
 *
 * So a violation is the very same copy, wrong when first seen, and still served a bound later.
 */
export class CacheAudit {
  readonly sample: AuditSample;
  private readonly entries: EntryStore;
  private readonly suspects = new Map<string, { copyIds: string[]; dueAt: number }>();

  constructor(
    readonly cache: Cache,
    private readonly services: CacheServices,
  ) {
    this.sample = new AuditSample(cache, services.redis);
    this.entries = new EntryStore(services.redis, cache.name);
  }

  /** Sends at most one query. */
  async turn(): Promise<Findings> {
    const { gate, clock, timing } = this.services;
    const served = await this.observe(await this.chooseKeys(clock.now()));
    const findings: Findings = { checked: served.size, suspected: 0, violations: [] };
    if (served.size === 0) return findings;

    // Copies first, then MySQL: a copy that differs is then the older of the two.
    const rows = await gate.pass('background', () => this.cache.settings.load([...served.keys()]));
    const dueAt = clock.now() + timing.boundMs;
    for (const [key, copies] of served) {
      const truth = toContent(rows.get(key));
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

  /** A suspect is left alone until it is due, and then comes first. */
  private async chooseKeys(now: number): Promise<string[]> {
    const due = [...this.suspects].filter(([, { dueAt }]) => dueAt <= now).map(([key]) => key);
    if (due.length >= SUSPECTS_PER_TURN) return due.slice(0, SUSPECTS_PER_TURN);
    const sampled = new Set(await this.sample.next(now));
    return [...due, ...[...sampled].filter((key) => !this.suspects.has(key))];
  }

  /** Leaves out the keys that have no such copy, which also clears them of suspicion. */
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
    const { trust } = this.services;
    const stamp = trust.stamp();
    const local = this.cache.local.inspect(key, stamp.at);
    const copies = local ? [{ id: `local ${local.stamp.at}`, content: local.content }] : [];
    const lookup = await this.entries.lookUp(key, stamp.at);
    const fresh =
      lookup.kind === 'copy' &&
      trust.covers(stamp) &&
      lookup.epoch === stamp.term.epoch &&
      stamp.at < lookup.copy.freshUntil;
    if (fresh) copies.push({ id: `redis ${lookup.fill}`, content: lookup.copy.content });
    return copies;
  }
}

function isSame(a: Content, b: Content): boolean {
  return a.kind === 'found' && b.kind === 'found' ? a.etag === b.etag : a.kind === b.kind;
}
