import type { Chart, Table } from '../charts/chart.js';
import { NARROW, renderChart, WIDE } from '../charts/render-chart.js';
import { type Check, verdictOf } from '../drill.js';
import { escape, figure } from '../format.js';
import { PAGE_STYLE } from './page.style.js';
import { conclusion, describeCheck, type DrillResult, type Report } from './report.js';

/** One file, with no script and nothing to fetch. */
export function renderPage(report: Report): string {
  const contents = report.drills.map(
    ({ name, title, verdict }) =>
      `<li><a href="#${escape(name)}">${escape(title)}</a> ${badge(verdict)}</li>`,
  );
  return `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Breakwater lab</title>
<style>${PAGE_STYLE}</style>
<main>
<h1>Breakwater lab</h1>
<p class="lead">${escape(conclusion(report))}</p>
<nav><ol>${contents.join('')}</ol></nav>
${report.drills.map(section).join('\n')}
${conditions(report)}
</main>
</html>
`;
}

function section(drill: DrillResult): string {
  const body =
    drill.kind === 'broken'
      ? `<pre>${escape(drill.error)}</pre>`
      : `<p>${escape(drill.method)}</p>
${drill.charts.map(picture).join('')}
<ul class="checks">${drill.checks.map(check).join('')}</ul>
<details><summary>The figures</summary>${table(drill.table)}</details>`;
  return `<section id="${escape(drill.name)}"><h2>${escape(drill.title)}</h2>${body}</section>`;
}

/** Drawn twice, since a wide chart scaled down to a phone would be unreadable. */
function picture(chart: Chart): string {
  return `<figure class="wide">${renderChart(chart, WIDE)}</figure>
<figure class="narrow">${renderChart(chart, NARROW)}</figure>`;
}

function check(each: Check): string {
  return `<li>${badge(verdictOf(each))} <span>${escape(describeCheck(each))}</span></li>`;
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
<dl>${list.join('')}</dl></section>`;
}
