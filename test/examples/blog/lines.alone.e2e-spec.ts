import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import ts from 'typescript';
import * as library from '../../../src/lib/index.js';
import { BLOG } from './blog-folder.js';

const SOURCE = join(BLOG, 'src');
const isAdded = (line: string) => line.endsWith(' // +');

const files = readdirSync(SOURCE, { recursive: true, encoding: 'utf8' })
  .filter((name) => name.endsWith('.ts') && !name.endsWith('-breakwater-triggers.ts'))
  .map((name) => {
    const text = readFileSync(join(SOURCE, name), 'utf8');
    return ts.createSourceFile(name, text, ts.ScriptTarget.Latest, true);
  });
const lines = files.flatMap(({ text }) => text.split('\n'));

/** With its decorators, and the comment that ends its last line. */
function linesOf(method: ts.Node): string[] {
  const file = method.getSourceFile();
  const lineAt = (position: number) => file.getLineAndCharacterOfPosition(position).line;
  return file.text.split('\n').slice(lineAt(method.getStart()), lineAt(method.end) + 1);
}

it('has at most 40 added lines, each of ordinary length', () => {
  const added = lines.filter(isAdded).map((line) => line.replace(' // +', ''));
  expect(added.length).toBeLessThanOrEqual(40);
  expect(added.filter((line) => line.replace(' // +', '').length > 100)).toEqual([]);
});

it('marks every line that uses the cache', () => {
  const names = Object.keys(library).join('|');
  const ours = new RegExp(`\\b(${names}|breakwater|caches?|articleCache|tagging|dependsOn)\\b`);
  const code = lines.map((line) => (isAdded(line) ? '' : line.replace('Object.keys', '')));
  expect(code.filter((line) => ours.test(line))).toEqual([]);
});

it('has added lines in the four methods that it caches, and in none that writes', () => {
  const methods = files
    .flatMap(({ statements }) => statements.filter(ts.isClassDeclaration))
    .flatMap((owner) =>
      owner.members.filter(ts.isMethodDeclaration).map((method) => ({
        name: `${owner.name!.text}.${method.name.getText()}`,
        lines: linesOf(method),
      })),
    );
  const changed = methods.filter((method) => method.lines.some(isAdded));
  expect(changed.map(({ name }) => name)).toEqual([
    'ArticlesService.find',
    'ArticlesService.listByTag',
    'ArticlesService.listByAuthor',
    'ArticlesService.countByTag',
  ]);
  const writes = /\b(save|insert|upsert|update|delete|remove|transaction)\b/i;
  expect(changed.flatMap((method) => method.lines).filter((line) => writes.test(line))).toEqual([]);
});
