import type { Table } from '../charts/chart.js';
import { verdictOf } from '../drill.js';
import { figure } from '../format.js';
import { describeCheck, type Outcome } from './report.js';

export function renderOutcome(outcome: Outcome): string {
  if (outcome.kind === 'broken') return `  ✗ Could not run: ${outcome.error}`;
  const checks = outcome.checks.map((check) => {
    const verdict = verdictOf(check);
    return `${verdict === 'shown' ? '✓' : `✗ The ${verdict}.`} ${describeCheck(check)}`;
  });
  return ['', ...lines(outcome.table), '', ...checks]
    .map((line) => `  ${line}`.trimEnd())
    .join('\n');
}

function lines({ columns, rows }: Table): string[] {
  const cells = [['', ...columns], ...rows.map((row) => [row.label, ...row.values.map(figure)])];
  const widthOf = (column: number): number => Math.max(...cells.map((row) => row[column]!.length));
  return cells.map((row, n) => {
    const padded = row.map((cell, column) =>
      column === 0 ? cell.padEnd(widthOf(column)) : cell.padStart(widthOf(column)),
    );
    return [...padded, rows[n - 1]?.note ?? ''].join('   ');
  });
}
