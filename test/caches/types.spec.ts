import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import ts from 'typescript';

const ROOT = join(import.meta.dirname, '../..');

it("checks a cache's name, key and value, and finds no fault in the manual's recipes", () => {
  // `test/host/orms/recipes.ts` checks those whose ORM is not installed here.
  const recipes = readdirSync(join(ROOT, 'test/recipes')).filter((file) =>
    /^(?!drizzle|mikro).*\.recipe\.ts$/.test(file),
  );
  const files = ['test/caches/type-cases.ts', ...recipes.map((file) => `test/recipes/${file}`)].map(
    (file) => join(ROOT, file),
  );
  const { config } = ts.readConfigFile(join(ROOT, 'tsconfig.json'), (path) =>
    ts.sys.readFile(path),
  );
  const { options } = ts.parseJsonConfigFileContent(config, ts.sys, ROOT);
  const program = ts.createProgram(files, { ...options, noEmit: true, incremental: false });

  const faults = files
    .flatMap((file) => program.getSemanticDiagnostics(program.getSourceFile(file)))
    .map(({ file, start, messageText }) => {
      const { line } = file.getLineAndCharacterOfPosition(start);
      return `${file.fileName}:${line + 1} ${ts.flattenDiagnosticMessageText(messageText, '\n')}`;
    });

  expect(faults).toEqual([]);
});
