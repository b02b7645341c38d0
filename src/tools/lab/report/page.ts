import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Table } from '../charts/chart.js';
import { renderChart } from '../charts/render-chart.js';
import { type Check, type Finding, verdictOf } from '../drill.js';
import { capitalise, escape, figure } from '../format.js';
import { type Entry, REMEDIES, TERMS } from '../glossary.js';
import { htmlDocument } from './document.js';
import { writeGuide } from './guide.js';
import {
  conclusion,
  describeCheck,
  type DrillResult,
  type Report,
  wasBusy,
  whyRerun,
} from './report.js';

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
  for (const drill of drills.filter((each) => each.kind === 'measured')) {
    const footer = wasBusy(drill) ? `${machine}. The machine was busy with other work.` : machine;
    for (const chart of drill.charts) {
      await writeFile(join(folder, `${chart.name}.svg`), renderChart(chart, footer));
    }
  }
}

/** One file, with no script and nothing to fetch. */
export function renderPage(report: Report): string {
  const contents = report.drills.map(
    (drill) =>
      `<li><a href="#${escape(drill.name)}">${heading(drill)}</a> ${badge(drill.verdict)}</li>`,
  );
  const body = `<h1>Breakwater lab</h1>
<p class="lead">${escape(conclusion(report))}</p>
<p>Breakwater is a product service that caches MySQL’s rows in Redis. Each drill below makes one thing
go wrong, first without a defence and then with it. “Shown” means that the failure appeared, and that
the defence stopped it. <a href="#words">A few words</a> are explained at
the end, and <a href="guide/README.html">the guide</a> shows the code.</p>
<nav><ol>${contents.join('')}</ol></nav>
${report.drills.map(section).join('\n')}
<section id="words"><h2>Words</h2>${explain(TERMS)}</section>
${conditions(report)}`;
  return htmlDocument('Breakwater lab', body);
}

/** The name is the one that the command takes, and that the guide gives. */
function heading({ title, name }: DrillResult): string {
  return `${escape(title)} <small>${escape(name)}</small>`;
}

function section(drill: DrillResult): string {
  const why = whyRerun(drill);
  return `<section id="${escape(drill.name)}"><h2>${heading(drill)}</h2>
<p class="problem">${escape(drill.problem)}</p>
${why ? `<p class="rerun">${escape(why)} <code>${escape(drill.rerun)}</code></p>` : ''}
${drill.kind === 'broken' ? `<pre>${escape(drill.error)}</pre>` : finding(drill)}
<p><a href="guide/${escape(drill.guide)}.html">Read about it in the guide</a></p></section>`;
}

function finding({ checks, charts, alsoExplain = [], method, table: figures }: Finding): string {
  const defences = new Set([...checks.map(({ defence }) => defence), ...alsoExplain]);
  return `<ul class="checks">${checks.map(check).join('')}</ul>
${charts.map((chart) => `<figure>${renderChart(chart)}</figure>`).join('')}
${explain([...defences].map((defence) => REMEDIES[defence]))}
<details><summary>How it was measured, and all figures</summary>
<p>${escape(method)}</p><div class="scrolls">${table(figures)}</div></details>`;
}

function check(each: Check): string {
  const name = `<strong>${escape(each.figure)}</strong> ${badge(verdictOf(each))}`;
  return `<li>${name}<p>${escape(describeCheck(each))}</p></li>`;
}

function explain(entries: Entry[]): string {
  const list = entries.map(
    ([name, meaning]) =>
      `<div><dt>${escape(capitalise(name))}.</dt> <dd>${escape(meaning)}</dd></div>`,
  );
  return `<dl class="words">${list.join('')}</dl>`;
}

function badge(verdict: DrillResult['verdict']): string {
  return `<span class="badge ${verdict === 'shown' ? 'good' : 'bad'}">${verdict}</span>`;
}

function table({ columns, rows }: Table): string {
  const heads = columns.map((column) => `<th scope="col">${escape(column)}</th>`);
  const body = rows.map(({ label, values, note }) => {
    const cells = values.map((value) => `<td>${figure(value)}</td>`);
    const remark = note ? `<small>${escape(note)}</small>` : '';
    return `<tr><th scope="row">${escape(label)}${remark}</th>${cells.join('')}</tr>`;
  });
  return `<table><tr><td></td>${heads.join('')}</tr>${body.join('')}</table>`;
}

function conditions({ command, version, startedAt, seconds, workload, machine }: Report): string {
  const facts = {
    Command: command,
    Started: `${startedAt}, and took ${figure(seconds)} s`,
    Workload: workload,
    Machine: machine,
    Version: version,
  };
  const list = Object.entries(facts).map(
    ([name, fact]) => `<dt>${name}</dt><dd>${escape(fact)}</dd>`,
  );
  return `<section><h2>This run</h2>
<p>Queries are counted in MySQL’s general log. The servers, the instances and the load share one
machine, so compare times only with each other, and in a quick run not at all. The binlog follower and the auditor are off.</p>
<dl class="facts">${list.join('')}</dl></section>`;
}
