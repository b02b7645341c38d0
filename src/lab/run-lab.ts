import { access, constants, mkdir } from 'node:fs/promises';
import { loadavg } from 'node:os';
import { resolve } from 'node:path';
import type { Drill } from './drill.js';
import { chooseDrills } from './drills/index.js';
import { figure } from './format.js';
import { Lab } from './lab.js';
import { type LabOptions, settingsOf } from './lab.options.js';
import { writeCharts, writeReport } from './report/files.js';
import { describeMachine } from './report/machine.js';
import { conclusion, type DrillResult, judge, notShown } from './report/report.js';
import type { Outcome, Report } from './report/report.js';
import { renderOutcome } from './report/terminal.js';

/**
 * Tells whether every drill showed its failure and its cure. Ctrl-C needs no handler: no server or
 * instance outlives this process, however it ends.
 */
export async function runLab(
  names: string[],
  options: LabOptions,
  command: string,
): Promise<boolean> {
  const drills = chooseDrills(names);
  const settings = await settingsOf(options);
  await prepareFolder(options.out);
  if (options.charts !== undefined) await prepareFolder(options.charts);

  const started = new Date();
  const loadAverage = loadavg()[0]!;
  console.log(`Starting a private MySQL and seeding ${figure(settings.products)} products…`);
  const lab = await Lab.start(settings, (label) => console.log(`  ${label}…`));
  try {
    const results: DrillResult[] = [];
    for (const [index, drill] of drills.entries()) {
      console.log(`\n[${index + 1}/${drills.length}] ${drill.name}: ${drill.title}`);
      results.push(await runDrill(lab, drill));
    }
    const report: Report = {
      command,
      startedAt: started.toUTCString(),
      seconds: secondsSince(started),
      workload: settings.workloadName,
      machine: await describeMachine(lab.stores, loadAverage),
      drills: results,
    };
    const page = await writeReport(report, options.out);
    if (options.charts !== undefined) await writeCharts(report, options.charts);
    console.log(`\n${conclusion(report)}\nTook ${report.seconds} s. Report: ${resolve(page)}`);
    return notShown(report).length === 0;
  } finally {
    await lab.stop();
  }
}

/** A drill that breaks is reported, and the others still run. */
async function runDrill(lab: Lab, drill: Drill): Promise<DrillResult> {
  const started = new Date();
  const outcome = await drill.run(lab).then(judge, ({ message }: Error): Outcome => ({
    kind: 'broken',
    verdict: 'could not run',
    error: message,
  }));
  console.log(renderOutcome(outcome));
  return { name: drill.name, title: drill.title, seconds: secondsSince(started), ...outcome };
}

async function prepareFolder(folder: string): Promise<void> {
  try {
    await mkdir(folder, { recursive: true });
    await access(folder, constants.W_OK);
  } catch (cause) {
    throw new Error(`Cannot write to the folder ${folder}: ${(cause as Error).message}`, { cause });
  }
}

function secondsSince(start: Date): number {
  return Math.round((Date.now() - start.getTime()) / 1000);
}
