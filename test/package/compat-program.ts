import { mkdir, readdir, readFile, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import ts from 'typescript';

/** Types of values that an app gives to the library. All others are of values that it gets. */
const GIVEN = /(Options|Policy|Definition|Address|Credentials|Table|Index|Request|KeySource)$/;
/** Lists of names that an app chooses from. They may grow. */
const CHOICES = new Set(['Defence', 'Strategy', 'FilterBackend', 'ThrottleAlgorithm']);
/** Nest constructs the other classes. */
const CONSTRUCTED = new Set([
  'BreakwaterException',
  'CreateBreakwaterTables1766620800000',
  'Mysql',
]);
/**
 * Methods of inner classes that have changed or gone. The classes were never exported, but an
 * export's property leads to them: `Cache.filter`, `Cache.local` and `RedisConnection.link`.
 * `requireTables` was a step of the boot, which no doc showed.
 */
const CHANGED_INSIDE = /^ +(rulesOut|inspect|confirmPrimaries|requireTables)\(.*\n/gm;
/** A class with a private member fits no class but itself. */
const PRIVATE = /^ +(private |#private).*\n/gm;

const COMPILER_OPTIONS = {
  module: 'nodenext',
  target: 'es2023',
  types: ['node'],
  strict: true,
  skipLibCheck: true,
  noEmit: true,
};

/**
 * Writes a program with one line for each export of release 1, and for each public member of its
 * classes. A line compiles only if today's type can stand in for the old one. Gives the lines.
 */
export async function writeTypedProgram(release1: string, folder: string): Promise<string[]> {
  await copyDeclarations(join(release1, 'dist/src/lib'), join(folder, 'old'));
  const entry = join(folder, 'old/index.d.ts');
  const program = ts.createProgram([entry], { module: ts.ModuleKind.NodeNext });
  const checker = program.getTypeChecker();
  const exported = checker.getExportsOfModule(
    checker.getSymbolAtLocation(program.getSourceFile(entry)),
  );
  const lines = [
    "import type * as Old from './old/index.js';",
    "import type * as New from 'nestjs-breakwater';",
    'declare function fits<Wanted, _Given extends Wanted>(): void;',
    ...exported.flatMap((alias) => checksOf(alias.name, checker.getAliasedSymbol(alias), checker)),
  ];
  await writeFile(join(folder, 'program.ts'), lines.join('\n'));
  await writeFile(join(folder, 'package.json'), JSON.stringify({ type: 'module' }));
  const tsconfig = { compilerOptions: COMPILER_OPTIONS, files: ['program.ts'] };
  await writeFile(join(folder, 'tsconfig.json'), JSON.stringify(tsconfig));
  return lines;
}

async function copyDeclarations(from: string, to: string) {
  for (const file of await readdir(from, { recursive: true })) {
    if (!file.endsWith('.d.ts')) continue;
    const text = await readFile(join(from, file), 'utf8');
    await mkdir(dirname(join(to, file)), { recursive: true });
    await writeFile(join(to, file), text.replaceAll(PRIVATE, '').replaceAll(CHANGED_INSIDE, ''));
  }
}

function checksOf(name: string, symbol: ts.Symbol, checker: ts.TypeChecker): string[] {
  if (symbol.flags & ts.SymbolFlags.Class) return checksOfClass(name, symbol, checker);
  if (symbol.flags & ts.SymbolFlags.Value) {
    const isList = checker.isTupleType(checker.getTypeOfSymbol(symbol));
    return [isList ? stillTakes(`(typeof $.${name})[number]`) : stillGives(`typeof $.${name}`)];
  }
  const type = symbol.declarations[0].typeParameters ? `$.${name}<string>` : `$.${name}`;
  if (CHOICES.has(name)) return [stillTakes(type)];
  // An optional property that was removed would fit either way, so the names are checked as well.
  return [GIVEN.test(name) ? stillTakes(type) : stillGives(type), stillTakes(`keyof ${type}`)];
}

function checksOfClass(name: string, symbol: ts.Symbol, checker: ts.TypeChecker): string[] {
  const membersOf = (type) =>
    type
      .getProperties()
      .map((member) => member.name)
      .filter((member) => member !== 'prototype');
  return [
    ...membersOf(checker.getDeclaredTypeOfSymbol(symbol)).map((member) =>
      stillGives(`$.${name}['${member}']`),
    ),
    ...membersOf(checker.getTypeOfSymbol(symbol)).map((member) =>
      stillGives(`typeof $.${name}.${member}`),
    ),
    ...(CONSTRUCTED.has(name) ? [stillTakes(`ConstructorParameters<typeof $.${name}>`)] : []),
  ];
}

/** In `type`, `$` stands for the library: once for the old one, and once for the new. */
function stillGives(type: string): string {
  return `fits<${type.replace('$', 'Old')}, ${type.replace('$', 'New')}>();`;
}

function stillTakes(type: string): string {
  return `fits<${type.replace('$', 'New')}, ${type.replace('$', 'Old')}>();`;
}
