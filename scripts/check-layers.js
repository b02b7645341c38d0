// Fails if an import between the folders of `src` runs the wrong way. oxlint finds cycles between
// files, but it matches an import only as text, and `../cache/` can name two different folders.
import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join, sep } from 'node:path';
import ts from 'typescript';

const SOURCE = 'src';
const LIBRARY = 'src/lib';
/** From the bottom up. A folder may import only from the rows above its own in this list. */
const LAYERS = [
  ['support'],
  ['redis', 'database'],
  ['host'],
  ['changes'],
  ['cache', 'lock', 'throttle'],
  ['nest'],
];

const ofLibrary = readImports(LIBRARY);
const ofService = readImports(SOURCE).filter(({ from }) => !from.startsWith(`lib${sep}`));
const problems = [
  ...ofLibrary.flatMap(layerProblems),
  ...cycleProblems(ofLibrary),
  ...cycleProblems(ofService),
];
for (const problem of problems) console.error(problem);
process.exitCode = problems.length > 0 ? 1 : 0;

/** Every relative import, of types too, as two paths from `root`. */
function readImports(root) {
  return readdirSync(root, { recursive: true })
    .filter((file) => file.endsWith('.ts') && !file.endsWith('.spec.ts'))
    .flatMap((from) =>
      ts
        .preProcessFile(readFileSync(join(root, from), 'utf8'))
        .importedFiles.filter(({ fileName }) => fileName.startsWith('.'))
        .map(({ fileName }) => ({ from, to: join(dirname(from), fileName) })),
    );
}

function layerProblems({ from, to }) {
  const problem = (reason) => [`${from} imports ${to}: ${reason}`];
  const [source, target] = [from, to].map((path) => path.split(sep)[0]);
  if (target === '..') return problem('the library must not import from the service');
  if (source === 'index.ts' || source === target) return [];
  const unknown = [source, target].find((name) => layerOf(name) < 0);
  if (unknown) return problem(`${unknown} is in none of the layers in scripts/check-layers.js`);
  return layerOf(target) < layerOf(source) ? [] : problem(`${target}/ is not below ${source}/`);
}

function layerOf(folder) {
  return LAYERS.findIndex((layer) => layer.includes(folder));
}

/** Other folders have no fixed order, but those of one parent must not import each other in a ring. */
function cycleProblems(all) {
  const links = all.flatMap(linkBetweenSiblings);
  const leadsTo = (start, goal) => {
    const reached = new Set([start]);
    // A Set's iterator also visits what is added on the way.
    for (const folder of reached) {
      for (const { source, target } of links) if (source === folder) reached.add(target);
    }
    return reached.has(goal);
  };
  return links
    .filter(({ source, target }) => leadsTo(target, source))
    .map(
      ({ from, to, source, target }) =>
        `${from} imports ${to}: ${source}/ and ${target}/ are in a cycle`,
    );
}

/** The two sub-folders at which the paths of an import part, if they part at two sub-folders. */
function linkBetweenSiblings({ from, to }) {
  const [left, right] = [from, to].map((path) => dirname(path).split(sep));
  const depth = left.findIndex((name, index) => name !== right[index]);
  if (depth < 0 || depth === right.length || [left[0], right[0]].includes('.')) return [];
  const [source, target] = [left, right].map((names) => join(...names.slice(0, depth + 1)));
  return [{ from, to, source, target }];
}
