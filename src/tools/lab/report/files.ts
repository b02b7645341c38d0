import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { renderChart, WIDE } from '../charts/render-chart.js';
import { writeGuide } from './guide.js';
import { renderPage } from './page.js';
import type { Report } from './report.js';

/** Returns the page's path. */
export async function writeReport(report: Report, folder: string): Promise<string> {
  const page = join(folder, 'report.html');
  await writeFile(join(folder, 'report.json'), `${JSON.stringify(report)}\n`);
  await writeFile(page, renderPage(report));
  await writeGuide(join(folder, 'guide'));
  return page;
}

/** Each chart as a file that names the machine it was measured on. */
export async function writeCharts({ drills, machine }: Report, folder: string): Promise<void> {
  for (const chart of drills.flatMap((drill) => (drill.kind === 'measured' ? drill.charts : []))) {
    await writeFile(join(folder, `${chart.name}.svg`), renderChart(chart, WIDE, machine));
  }
}
