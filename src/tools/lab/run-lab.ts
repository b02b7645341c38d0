import { access, constants, mkdir } from 'node:fs/promises';
import { basename, resolve } from 'node:path';
import { describeMachine, readTrace, watchOtherWork, zipf } from '../rig/index.js';
import type { Drill } from './drill.js';
import { chooseDrills } from './drills/index.js';
import { figure } from './format.js';
import { Lab, type LabSettings } from './lab.js';
import {
  conclusion,
  type DrillResult,
  judge,
  notShown,
  type Outcome,
  renderOutcome,
  type Report,
} from './report/report.js';

/** Every id up to a trace's highest is seeded, at about 1 KB each. */
const MOST_PRODUCTS = 1_000_000;

export interface LabOptions {
  quick: boolean;
  seed: number;
  trace?: string;
  out: string;
  charts?: string;
}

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
    const results = await runDrills(lab, drills, options);
    const report: Report = {
      ...invocation,
      startedAt: started.toUTCString(),
      seconds: secondsSince(started),
      workload: settings.workloadName,
      machine,
      drills: results,
    };
    // The library that draws the charts is large, so it is loaded only now.
    const { writeCharts, writeReport } = await import('./report/page.js');
    const page = await writeReport(report, options.out);
    if (options.charts !== undefined) await writeCharts(report, options.charts);
    console.log(`${conclusion(report)}\nTook ${report.seconds} s. Report: ${resolve(page)}`);
    return notShown(report).length === 0;
  } finally {
    await lab.stop();
  }
}

/** A quick run is mostly waiting, so it works through the list from both ends at once. */
async function runDrills(lab: Lab, drills: Drill[], options: LabOptions): Promise<DrillResult[]> {
  const waiting = [...drills];
  const results = new Map<Drill, DrillResult>();
  const work = async (on: Lab, end: 'shift' | 'pop'): Promise<void> => {
    for (let drill = waiting[end](); drill; drill = waiting[end]()) {
      const result = await runDrill(on, drill, options);
      results.set(drill, result);
      const heading = `[${results.size}/${drills.length}] ${drill.title} (${drill.name}, ${result.seconds} s)`;
      console.log(`\n${heading}\n${renderOutcome(result)}\n`);
    }
  };
  const lanes = [work(lab, 'shift')];
  if (lab.settings.quick && waiting.length > 0) lanes.push(work(await lab.annex(), 'pop'));
  await Promise.all(lanes);
  return drills.map((drill) => results.get(drill)!);
}

/** A drill that breaks is reported, and the others still run. */
async function runDrill(lab: Lab, drill: Drill, options: LabOptions): Promise<DrillResult> {
  const started = new Date();
  lab.onTrial = (label) => console.log(`${drill.name}: ${label}…`);
  const otherWork = watchOtherWork();
  const finding = await drill.run(lab).catch((error: Error) => error);
  const { name, title, problem, guide } = drill;
  const conditions = {
    seconds: secondsSince(started),
    otherWork: otherWork(),
    rerun: commandFor(name, options),
  };
  const outcome: Outcome =
    'checks' in finding
      ? judge(finding, conditions)
      : { kind: 'broken', verdict: 'could not run', error: finding.message };
  return { name, title, problem, guide, ...conditions, ...outcome };
}

/** The command that runs one drill on the same workload, in the way that this run was started. */
function commandFor(name: string, { quick, seed, trace }: LabOptions): string {
  const lab = process.env.npm_lifecycle_event === 'lab' ? 'npm run lab --' : 'npx breakwater lab';
  const flags = [
    quick && '--quick',
    seed !== 1 && `--seed ${seed}`,
    trace !== undefined && `--trace ${JSON.stringify(trace)}`,
  ];
  return [lab, name, ...flags.filter(Boolean)].join(' ');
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

/** Reads the trace, if there is one, so that a bad one is refused before anything starts. */
async function settingsOf({ quick, seed, trace }: LabOptions): Promise<LabSettings> {
  const products = quick ? 5000 : 10_000;
  if (trace === undefined) {
    const workloadName = `Zipf over ${figure(products)} products, seed ${seed}`;
    const workload: LabSettings['workload'] = () => Promise.resolve(zipf({ products, seed }));
    return { quick, seed, products, workload, workloadName };
  }

  const { highestId, length } = await readTrace(trace).catch((cause: Error) => {
    throw new Error(`Cannot use the trace ${trace}: ${cause.message}`, { cause });
  });
  if (highestId > MOST_PRODUCTS) {
    throw new Error(
      `Cannot use the trace ${trace}: it has ids above ${figure(MOST_PRODUCTS)}, and the lab ` +
        'seeds a product for every id up to the highest. Number them from 1.',
    );
  }
  return {
    quick,
    seed,
    products: Math.max(products, highestId),
    workload: () => readTrace(trace),
    workloadName: `${basename(trace)}, ${figure(length)} requests, seed ${seed}`,
  };
}
