import { setTimeout as sleep } from 'node:timers/promises';
import { Injectable } from '@nestjs/common';
import { Fleet, type FleetMember, Heartbeat } from '../../lib/index.js';
import { type Report, Reporter } from './reporter.js';

/** Three censuses missed. Its traffic has gone to the others, and must not be counted twice. */
const SILENT_AFTER_MS = 1500;
/** The first look takes up to three censuses: ours to ask, and two of theirs to hear and answer. */
const PATIENCE_MS = 2000;
const POLL_MS = 100;

export interface Gathered {
  /** `instance` while MySQL, which carries the reports, is away. */
  scope: 'fleet' | 'instance';
  /** This instance's comes first. */
  reports: Report[];
  /** Instances that still have a share of the gate, but no current report. */
  silent: number;
}

/** Gathers every instance's report through MySQL, since people look when Redis is down. */
@Injectable()
export class FleetReports {
  private gathering: Promise<Gathered> | undefined;

  constructor(
    private readonly fleet: Fleet,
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
    const mysqlIsUp = this.heartbeat.state.mysql === 'up';
    const others = mysqlIsUp ? await this.askOthers().catch(() => undefined) : undefined;
    const own = this.reporter.report();
    if (!others) return { scope: 'instance', reports: [own], silent: 0 };
    const reports = others.filter(isHeard).flatMap(({ report }) => report ?? []);
    return { scope: 'fleet', reports: [own, ...reports], silent: others.length - reports.length };
  }

  private async askOthers(): Promise<FleetMember<Report>[]> {
    const giveUpAt = performance.now() + PATIENCE_MS;
    for (;;) {
      const others = await this.fleet.members<Report>();
      const complete = others.filter(isHeard).every(({ report }) => report);
      if (complete || performance.now() > giveUpAt) return others;
      await sleep(POLL_MS);
    }
  }
}

function isHeard({ ageMs }: FleetMember<Report>): boolean {
  return ageMs < SILENT_AFTER_MS;
}
