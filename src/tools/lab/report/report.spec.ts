import { renderChart } from '../charts/render-chart.js';
import { renderPage } from './page.js';
import { conclusion, describeCheck, judge, notShown, renderOutcome } from './report.js';

function reportOf(off, on, { text = 'plain', otherWork = 0 } = {}) {
  const table = {
    columns: [text],
    rows: [{ label: text, tone: 'off', values: [0], note: `${text} gain` }],
  };
  const terms = { figure: text, limit: 1, failure: text, defence: 'gate' };
  const finding = {
    method: text,
    table,
    charts: [{ kind: 'bars', name: 'chart', title: text, subtitle: text, ...table }],
    checks: [
      { ...terms, off: { label: text, value: 9 }, on: { label: text, value: 0 } },
      { ...terms, off: { label: text, value: off }, on: { label: text, value: on } },
    ],
  };
  const about = { name: 'crash', title: `A ${text} title`, problem: text, guide: text };
  const run = { seconds: 1, otherWork, rerun: `${text} lab crash` };
  const drills = [{ ...about, ...run, ...judge(finding, run) }];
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
  expect(conclusion(report)).toBe(`Not shown in this run: “A plain title” (crash: ${verdict}).`);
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

it('heads a drill with the names that the headline uses', () => {
  const page = renderPage(reportOf(5, 2));

  expect(page).toMatch(/<li><a href="#crash">A plain title <small>crash<\/small>/);
  expect(page).toMatch(/<h2>A plain title <small>crash<\/small>/);
});

describe('on a busy machine', () => {
  const shownBy = (report) => [renderPage(report), renderOutcome(report.drills[0])];

  it('says so, and how to run the drill again', () => {
    const report = reportOf(2, 1, { otherWork: 0.8 });

    expect(conclusion(report)).toContain('The machine was busy with other work during 1 of 1');
    for (const text of shownBy(report)) expect(text).toMatch(/busy[^]* 80% [^]*plain lab crash/);
  });

  it('puts no difference between two rows down to a defence', () => {
    for (const text of shownBy(reportOf(2, 1, { otherWork: 0.8 }))) {
      expect(text).not.toContain('plain gain');
    }
  });

  it('does neither if the other work was little', () => {
    for (const text of shownBy(reportOf(2, 1, { otherWork: 0.1 }))) {
      expect(text).not.toContain('busy');
      expect(text).toContain('plain gain');
    }
  });
});

it('tells how to run a drill again that did not show its failure', () => {
  expect(renderOutcome(reportOf(0, 0).drills[0])).toContain('plain lab crash');
});

it('keeps text as text, in the page and in a chart', () => {
  const report = reportOf(2, 1, { text: '<img>"&' });
  report.drills.push({ ...report.drills[0], kind: 'broken', error: '<img>' });

  for (const markup of [renderPage(report), renderChart(report.drills[0].charts[0], '<img>')]) {
    expect(markup).not.toContain('<img');
    expect(markup).toContain('&#60;img&#62;&#34;&#38;');
    expect(markup).toContain('&lt;img&gt;"&amp;');
  }
});

it('draws a column of zeros', () => {
  expect(renderPage(reportOf(2, 1))).not.toMatch(/NaN|Infinity/);
});
