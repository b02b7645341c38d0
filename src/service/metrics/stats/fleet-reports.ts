import { setTimeout as sleep } from 'node:timers/promises';
import { Injectable } from '@nestjs/common';
import { Fleet, Heartbeat } from '../../../lib/index.js';
import type { FleetMember } from '../../../lib/core/avalanche/fleet.js';
import { type Report, Reporter } from './reporter.js';
import { ReportsInRedis } from './reports-in-redis.js';

/** Three censuses missed. Its traffic has gone to the others, and must not be counted twice. */
const SILENT_AFTER_MS = 1500;
/** The first look takes up to two censuses: ours to ask, and theirs to answer. */
const PATIENCE_MS = 2000;
const POLL_MS = 100;

type Member = FleetMember<Report>;

export interface Gathered {
  /** `instance` while MySQL and Redis, which carry the reports, are both away. */
  scope: 'fleet' | 'instance';
  /** This instance's comes first. */
  reports: Report[];
  /** Instances that still have a share of the gate, but no current report. */
  silent: number;
}

/** Gathers every instance's report through both stores, since people look when one is down. */
@Injectable()
export class FleetReports {
  private gathering: Promise<Gathered> | undefined;

  constructor(
    private readonly fleet: Fleet,
    private readonly inRedis: ReportsInRedis,
    private readonly heartbeat: Heartbeat,
    private readonly reporter: Reporter,
  ) {
    fleet.reportWith(() => reporter.report());
  }

  /** However many people watch, they hold one of the connections that the heartbeat needs. */
  gather(): Promise<Gathered> {
    return (this.gathering ??= this.gatherNow().finally(() => (this.gathering = undefined)));
  }

  private async gatherNow(): Promise<Gathered> {
    const giveUpAt = performance.now() + PATIENCE_MS;
    for (;;) {
      const [viaMysql, viaRedis] = await this.askBothStores();
      const listed = [...(viaMysql ?? []), ...(viaRedis ?? [])];
      const reports = newestReports(listed);
      const isComplete = listed.filter(isHeard).every(({ id }) => reports.has(id));
      if (isComplete || performance.now() > giveUpAt) {
        // Redis forgets an instance that has lost both stores. MySQL's last count still has it.
        const lastCounted = viaMysql ? 0 : this.fleet.size - 1;
        const others = Math.max(new Set(listed.map(({ id }) => id)).size, lastCounted);
        return {
          scope: viaMysql || viaRedis ? 'fleet' : 'instance',
          reports: [this.reporter.report(), ...reports.values()],
          silent: others - reports.size,
        };
      }
      await sleep(POLL_MS);
    }
  }

  /** Gives nothing for a store that is away. */
  private askBothStores(): Promise<(Member[] | undefined)[]> {
    const mysqlIsUp = this.heartbeat.state.mysql === 'up';
    return Promise.all([
      mysqlIsUp ? this.fleet.members<Report>().catch(() => undefined) : undefined,
      this.inRedis.members().catch(() => undefined),
    ]);
  }
}

/** By instance. Most are listed twice, once by each store. */
function newestReports(members: Member[]): Map<string, Report> {
  const oldestFirst = members.filter(isHeard).sort((a, b) => b.ageMs - a.ageMs);
  return new Map(oldestFirst.flatMap(({ id, report }) => (report ? [[id, report]] : [])));
}

function isHeard({ ageMs }: Member): boolean {
  return ageMs < SILENT_AFTER_MS;
}
