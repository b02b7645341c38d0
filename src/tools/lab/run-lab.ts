import { access, constants, mkdir } from 'node:fs/promises';
import { resolve } from 'node:path';
import type { Drill } from './drill.js';
import { chooseDrills } from './drills/index.js';
import { figure } from './format.js';
import { Lab } from './lab.js';
import { type LabOptions, settingsOf } from './lab.options.js';
import { writeCharts, writeReport } from './report/files.js';
import {
  conclusion,
  type DrillResult,
  judge,
  notShown,
  type Outcome,
  type Report,
} from './report/report.js';
import { renderOutcome } from './report/terminal.js';
import { describeMachine } from '../rig/index.js';

/**
 * Tells whether every drill showed its failure and its cure. Ctrl-C needs no handler: no server or
 * instance outlives this process, however it ends.
 */
export async function runLab(
  names: string[],
  options: LabOptions,
  invocation: Pick<Report, 'command' | 'version'>,
): Promise<boolean> {
  const drills = chooseDrills(names);
  const settings = await settingsOf(options);
  await prepareFolder(options.out);
  if (options.charts !== undefined) await prepareFolder(options.charts);

  const started = new Date();
  console.log(`Starting a private MySQL and seeding ${figure(settings.products)} products…`);
  const lab = await Lab.start(settings);
  try {
    const machine = describeMachine(lab.stores);
    console.log(`${machine}\n`);
    const results = await runDrills(lab, drills);
    const report: Report = {
      ...invocation,
      startedAt: started.toUTCString(),
      seconds: secondsSince(started),
      workload: settings.workloadName,
      machine,
      drills: results,
    };
    const page = await writeReport(report, options.out);
    if (options.charts !== undefined) await writeCharts(report, options.charts);
    console.log(`${conclusion(report)}\nTook ${report.seconds} s. Report: ${resolve(page)}`);
    return notShown(report).length === 0;
  } finally {
    await lab.stop();
  }
}

/** A quick run is mostly waiting, so it works through the list from both ends at once. */
async function runDrills(lab: Lab, drills: Drill[]): Promise<DrillResult[]> {
  const waiting = [...drills];
  const results = new Map<Drill, DrillResult>();
  const work = async (on: Lab, end: 'shift' | 'pop'): Promise<void> => {
    for (let drill = waiting[end](); drill; drill = waiting[end]()) {
      const result = await runDrill(on, drill);
      results.set(drill, result);
      const heading = `[${results.size}/${drills.length}] ${drill.title} (${result.seconds} s)`;
      console.log(`\n${heading}\n${renderOutcome(result)}\n`);
    }
  };
  const lanes = [work(lab, 'shift')];
  if (lab.settings.quick && waiting.length > 0) lanes.push(work(await lab.annex(), 'pop'));
  await Promise.all(lanes);
  return drills.map((drill) => results.get(drill)!);
}

/** A drill that breaks is reported, and the others still run. */
async function runDrill(lab: Lab, drill: Drill): Promise<DrillResult> {
  const started = new Date();
  lab.onTrial = (label) => console.log(`${drill.name}: ${label}…`);
  const outcome = await drill.run(lab).then(judge, ({ message }: Error): Outcome => ({
    kind: 'broken',
    verdict: 'could not run',
    error: message,
  }));
  const { name, title, problem, guide } = drill;
  return { name, title, problem, guide, seconds: secondsSince(started), ...outcome };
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
