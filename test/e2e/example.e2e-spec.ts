import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import * as library from '../../src/lib/index.js';

const ROOT = join(import.meta.dirname, '../..');
const SOURCE = 'examples/articles/src';
const read = (...path) => readFileSync(join(ROOT, ...path), 'utf8');
const isAdded = (line) => line.endsWith(' // +');

const page = read('docs/library.md');
const lines = readdirSync(join(ROOT, SOURCE)).flatMap((file) => read(SOURCE, file).split('\n'));

it('protects its route with at most 25 added lines, all of them marked', () => {
  expect(lines.filter(isAdded).length).toBeLessThanOrEqual(25);
  const ours = new RegExp(
    `\\b(${Object.keys(library).join('|')}|breakwater|articleCache|transactions|tx)\\b`,
  );
  expect(lines.filter((line) => ours.test(line) && !isAdded(line))).toEqual([]);
});

it('is quoted by the docs as it is, with every added line', () => {
  const quotes = [...page.matchAll(/```ts\n\/\/ (examples\/\S+)\n(.*?)```/gs)];
  for (const [, file, code] of quotes) {
    for (const part of code.split(/^ *\/\/ …\n/m)) expect(read(file)).toContain(part);
  }
  const quoted = quotes.flatMap(([, , code]) => code.split('\n'));
  expect(quoted.filter(isAdded).toSorted()).toEqual(lines.filter(isAdded).toSorted());
});

it('has docs that name every export of the library', () => {
  const isNamed = (name) => new RegExp(`\`@?${name}\\b`).test(page);
  expect(Object.keys(library).filter((name) => !isNamed(name))).toEqual([]);
});
