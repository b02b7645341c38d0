import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { AppFiles } from './app-files.js';

const APP = {
  'package.json': '{ "name": "shop", "version": "1.0.0" }',
  'dist/package.json': '{ "type": "module" }',
  'dist/main.js': "import { users } from './users/index.js'; import 'node:fs'; import 'missing';",
  'dist/admin.js': '',
  'dist/users/index.js': 'const format = require("../format"); import("../main.js");',
  'dist/format.js': 'export const digits = 2;',
};

/** Writes the app into a new folder, and starts it as `node dist/main` would. */
function filesOf(changes = {}, script = 'dist/main', pm2Script?: string) {
  const folder = mkdtempSync(join(tmpdir(), 'app-files-'));
  try {
    for (const [path, text] of Object.entries({ ...APP, ...changes })) {
      mkdirSync(dirname(join(folder, path)), { recursive: true });
      writeFileSync(join(folder, path), text);
    }
    const files = new AppFiles(join(folder, script), pm2Script && join(folder, pm2Script));
    return { name: files.name, hashes: files.hashes() };
  } finally {
    rmSync(folder, { recursive: true });
  }
}

describe("an app's files", () => {
  it('are the same in another folder, whatever else lies there', () => {
    expect(filesOf({ 'dist/upload.js': 'stray' })).toEqual(filesOf());
  });

  it.each([
    ['a file that is imported indirectly', { 'dist/format.js': 'export const digits = 3;' }],
    ['package.json', { 'package.json': '{ "name": "shop", "version": "1.0.1" }' }],
  ])('change with %s, and keep their name', (_, changes) => {
    expect(filesOf(changes).hashes).not.toEqual(filesOf().hashes);
    expect(filesOf(changes).name).toBe('shop dist/main.js');
  });

  it.each([
    ['its usual place', 'nestjs-prisma', '.prisma/client'],
    ['a package of its own', 'shop-db', 'shop-db'],
  ])(
    'change with the schema of a Prisma client that was generated into %s',
    (_, imported, folder) => {
      const withSchema = (schema: string) =>
        filesOf({
          'dist/format.js': `require('${imported}');`,
          [`node_modules/${imported}/index.js`]: '',
          [`node_modules/${folder}/schema.prisma`]: schema,
        }).hashes;

      expect(withSchema('model User { id Int }')).toEqual(withSchema('model User { id Int }'));
      expect(withSchema('model User { id Int }')).not.toEqual(withSchema('model User { bio Int }'));
    },
  );

  it('are those of the script that pm2 loads, unless that only starts the app', () => {
    const wrapper = 'node_modules/pm2/lib/ProcessContainerFork.js';

    expect(filesOf({ [wrapper]: '' }, wrapper, 'dist/main.js')).toEqual(filesOf());
    expect(filesOf({}, 'dist/main', 'dist/admin.js')).toEqual(filesOf());
  });

  it('have another name for another script of the package', () => {
    expect(filesOf({}, 'dist/admin.js').name).toBe('shop dist/admin.js');
  });
});
