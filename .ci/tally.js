// Prints the last line of `.ci/run`: Jest's tests, and each step that failed with no test to blame.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { basename, join } from 'node:path';

const folder = process.argv[2];
let [passed, failed, skipped] = [0, 0, 0];

for (const file of readdirSync(folder).filter((name) => name.endsWith('.exit'))) {
  const step = basename(file, '.exit');
  const report = join(folder, `${step}.json`);
  const jest = existsSync(report) ? JSON.parse(readFileSync(report, 'utf8')) : {};
  const failures = (jest.numFailedTests ?? 0) + (jest.numRuntimeErrorTestSuites ?? 0);
  const exitedWell = readFileSync(join(folder, file), 'utf8').trim() === '0';
  if (!exitedWell) console.log(`Failed: ${step}`);
  passed += jest.numPassedTests ?? 0;
  skipped += jest.numPendingTests ?? 0;
  failed += exitedWell ? failures : Math.max(1, failures);
}

console.log(`${passed} passed, ${failed} failed${skipped ? `, ${skipped} skipped` : ''}`);
process.exitCode = failed > 0 ? 1 : 0;
