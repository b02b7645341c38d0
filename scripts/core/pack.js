// Packs `nestjs-breakwater-core` from the built library. The arguments go to `npm pack`.
import { spawnSync } from 'node:child_process';
import {
  copyFile,
  cp,
  mkdir,
  mkdtemp,
  readdir,
  readFile,
  rename,
  rm,
  writeFile,
} from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { bundleCode, COPIED_IN } from './bundle-code.js';
import { bundleTypes } from './bundle-types.js';

const readJson = async (file) => JSON.parse(await readFile(file, 'utf8'));
const main = await readJson('package.json');
const core = await readJson('core/package.json');

/** The library finds these with `createRequire`, so the bundler does not see them. */
const SQL_PARSERS = ['@guanmingchiu/sqlparser-ts', 'libpg-query'];

const options = { 'pack-destination': { type: 'string', default: '.' } };
const { values } = parseArgs({ options, strict: false });
// npm runs a script in the project's root, and names the folder in which the command was typed.
const destination = resolve(process.env.INIT_CWD ?? '.', values['pack-destination']);

// A folder of its own, so that several packs can run at once.
const folder = await mkdtemp(join(tmpdir(), 'breakwater-core-'));
try {
  await assemble();
  const args = ['pack', folder, ...process.argv.slice(2), '--pack-destination', folder];
  process.exitCode = spawnSync('npm', args, { stdio: 'inherit' }).status ?? 1;
  for (const file of await readdir(folder)) if (file.endsWith('.tgz')) await deliver(file);
} finally {
  await rm(folder, { recursive: true });
}

async function assemble() {
  const imported = [...(await bundleCode(core, join(folder, 'dist'))), ...SQL_PARSERS];
  await bundleTypes(core, join(folder, 'dist'));
  await writeFile(join(folder, 'package.json'), JSON.stringify(manifest(imported), null, 2));
  await writeFile(join(folder, 'THIRD-PARTY-LICENSES'), await licencesOf(COPIED_IN));
  await copyFile('LICENSE', join(folder, 'LICENSE'));
  await copyFile('CHANGELOG.md', join(folder, 'CHANGELOG.md'));
  await copyFile('core/README.md', join(folder, 'README.md'));
  // The manual, without the large screenshots of the service.
  await cp('docs', join(folder, 'docs'), {
    recursive: true,
    filter: (file) => !file.endsWith('.png'),
  });
}

/** By a rename, so that whoever reads an earlier tarball there never sees half a file. */
async function deliver(tarball) {
  const unfinished = join(destination, `.${tarball}.${process.pid}`);
  await mkdir(destination, { recursive: true });
  await copyFile(join(folder, tarball), unfinished);
  await rename(unfinished, join(destination, tarball));
}

/** What the code imports, and is not a peer, is a dependency in the version that we test with. */
function manifest(imported) {
  // Yarn installs no peers, and an app without Redis has no ioredis. An app's own copy is shared.
  const dependencies = { ioredis: core.peerDependencies.ioredis };
  for (const name of imported.filter((one) => !(one in core.peerDependencies))) {
    dependencies[name] = main.dependencies[name];
    if (!dependencies[name]) throw new Error(`The library imports ${name}, which is not listed.`);
  }
  const { version, license, engines } = main;
  return { name: core.name, version, license, engines, ...core, dependencies };
}

async function licencesOf(packages) {
  const texts = Object.entries(packages).map(async ([name, file]) => {
    const text = await readFile(join('node_modules', name, file), 'utf8');
    return `== ${name} ${main.dependencies[name]} ==\n\n${text}`;
  });
  return (await Promise.all(texts)).join('\n');
}
