import { renderChart, WIDE } from '../charts/render-chart.js';
import { renderPage } from './page.js';
import { conclusion, describeCheck, judge, notShown } from './report.js';
import { renderOutcome } from './terminal.js';

function reportOf(off, on, text = 'plain') {
  const table = { columns: [text], rows: [{ label: text, tone: 'off', values: [0], note: text }] };
  const terms = { figure: text, limit: 1, failure: text, defence: 'gate' };
  const outcome = judge({
    method: text,
    table,
    charts: [{ kind: 'bars', name: 'chart', title: text, subtitle: text, ...table }],
    checks: [
      { ...terms, off: { label: text, value: 9 }, on: { label: text, value: 0 } },
      { ...terms, off: { label: text, value: off }, on: { label: text, value: on } },
    ],
  });
  const drills = [
    { name: 'drill', title: text, problem: text, guide: text, seconds: 1, ...outcome },
  ];
  const conditions = {
    command: text,
    version: text,
    startedAt: text,
    workload: text,
    machine: text,
  };
  return { ...conditions, seconds: 1, drills };
}

it('passes a drill whose failure appears without the defence and is gone with it', () => {
  expect(notShown(reportOf(2, 1))).toEqual([]);
});

it.each([
  [1, 0, 'failure did not appear'],
  [NaN, 0, 'failure did not appear'],
  [5, 2, 'failure remains'],
  [5, NaN, 'failure remains'],
])('with %d off and %d on against a limit of 1, says everywhere: %s', (off, on, verdict) => {
  const report = reportOf(off, on);

  expect(notShown(report)).toHaveLength(1);
  expect(conclusion(report)).toBe(`Not shown in this run: drill (${verdict}).`);
  expect(renderOutcome(report.drills[0])).toContain(verdict);
  expect(renderPage(report)).toContain(`<span class="badge bad">${verdict}</span>`);
});

it.each([
  [600, 150, 100, 'With the gate, that fell to 100, or 83% fewer. More than 150 is a failure.'],
  [3000, 150, 1, 'With the gate, that fell to 1, or 99% fewer. More than 150 is a failure.'],
  [31, 0, 0, 'With the gate, that fell to 0. Even one is a failure.'],
  [31, 0, 40, 'With the gate, it was 40, which is still too many. Even one is a failure.'],
  [0, 0, 0, 'That is too few to show the failure. With the gate, it was 0. Even one is a failure.'],
])('says in words that %d, with a limit of %d, became %d', (off, limit, on, words) => {
  const readings = { off: { value: off }, on: { value: on } };
  const check = { failure: 'It broke.', defence: 'gate', limit, ...readings };

  expect(describeCheck(check)).toBe(`It broke. ${words}`);
});

it('keeps text as text, in the page and in a chart', () => {
  const report = reportOf(2, 1, '<img>"&');
  report.drills.push({ ...report.drills[0], kind: 'broken', error: '<img>' });

  for (const markup of [
    renderPage(report),
    renderChart(report.drills[0].charts[0], WIDE, '<img>'),
  ]) {
    expect(markup).not.toContain('<img');
    expect(markup).toContain('&#60;img&#62;&#34;&#38;');
  }
});

it('draws a column of zeros', () => {
  expect(renderPage(reportOf(2, 1))).not.toMatch(/NaN|Infinity/);
});
