import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import * as library from '../../src/lib/index.js';

const ROOT = join(import.meta.dirname, '../..');
const SOURCE = 'examples/articles/src';
const read = (...path) => readFileSync(join(ROOT, ...path), 'utf8');
const isAdded = (line) => line.endsWith(' // +');
const quotesIn = (page) => [
  ...read('docs', page).matchAll(/```ts\n\/\/ ((?:examples|test)\/\S+)\n(.*?)```/gs),
];

const lines = readdirSync(join(ROOT, SOURCE)).flatMap((file) => read(SOURCE, file).split('\n'));

it('protects its route with at most 25 added lines, all of them marked', () => {
  expect(lines.filter(isAdded).length).toBeLessThanOrEqual(25);
  const ours = new RegExp(
    `\\b(${Object.keys(library).join('|')}|breakwater|articleCache|transactions|tx)\\b`,
  );
  expect(lines.filter((line) => ours.test(line) && !isAdded(line))).toEqual([]);
});

it('caches the blog with one module line, and one bare decorator for each method', () => {
  const added = readdirSync(join(ROOT, 'examples/blog/src'))
    .filter((file) => file.endsWith('.ts'))
    .flatMap((file) => read('examples/blog/src', file).split('\n'))
    .filter((line) => isAdded(line) || /breakwater|cache/i.test(line));
  expect(added.map((line) => line.trim())).toEqual([
    "import { BreakwaterModule } from 'nestjs-breakwater'; // +",
    "BreakwaterModule.forRoot({ dataSource, redis: { url: env('REDIS_URL') } }), // +",
    "import { Cacheable } from 'nestjs-breakwater'; // +",
    ...Array(4).fill('@Cacheable() // +'),
  ]);
});

it.each(['quick-start.md', 'caching.md'])(
  '%s quotes the examples and recipes as they are',
  (page) => {
    expect(quotesIn(page).length).toBeGreaterThan(0);
    for (const [, file, code] of quotesIn(page)) {
      for (const part of code.split(/^ *\/\/ …\n/m)) expect(read(file)).toContain(part);
    }
  },
);

it('has docs that name every export of the library', () => {
  const page = read('docs/reference.md');
  const isNamed = (name) => new RegExp(`\`@?${name}\\b`).test(page);
  expect(Object.keys(library).filter((name) => !isNamed(name))).toEqual([]);
});
