// The blog is written for MySQL. This ports a copy, with the steps that its author would take.
import { readdir, readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { run } from '../../../src/tools/launcher/programs.js';
import { breakwaterCommand } from '../../../src/tools/rig/breakwater-command.js';
import { compile, isGenerated, linkedBlog, SETUP } from './blog-folder.js';

const SCHEMA = 'migrations/1700000000000-create-blog.ts';
const EDITS: [file: string, from: string | RegExp, to: string][] = [
  ['data-source.ts', "type: 'mysql'", "type: 'postgres'"],
  ['conflict.filter.ts', "sqlState === '23000'", "code.startsWith('23')"],
  [SCHEMA, /INT AUTO_INCREMENT/g, 'SERIAL'],
  // As on MySQL, `Cafe` and `cafe` are one name.
  [SCHEMA, /VARCHAR\(200\)(?= NOT NULL UNIQUE)/g, 'CITEXT'],
  [
    SCHEMA,
    /(CREATE TABLE .*) CHARSET=\w+ COLLATE=\w+/,
    'CREATE EXTENSION IF NOT EXISTS citext; $1',
  ],
];

/** The `setup` command reads the schema from `scratch`, an empty database. */
export async function builtPostgresBlog(scratch: { url: string }): Promise<string> {
  const folder = await linkedBlog();
  for (const [name, from, to] of EDITS) {
    const file = join(folder, 'src', name);
    const before = await readFile(file, 'utf8');
    if (before.replace(from, to) === before) throw new Error(`${name} no longer has ${from}`);
    await writeFile(file, before.replace(from, to));
  }
  const migrations = join(folder, 'src/migrations');
  for (const name of await readdir(migrations)) {
    if (isGenerated(name)) await rm(join(migrations, name));
  }
  await compile(folder, '--noCheck');

  const node = (args: string[]) =>
    run(process.execPath, args, { cwd: folder, env: { DATABASE_URL: scratch.url } });
  await node([
    '-e',
    "require('./dist/data-source.js').dataSource.initialize().then((one) => one.destroy())",
  ]);
  // As JavaScript, which saves a second build.
  await node(breakwaterCommand([...SETUP, '--out', 'dist/migrations/breakwater.js'], {}).args);
  return folder;
}
