// Packs `nestjs-breakwater-core` from the built library. The arguments go to `npm pack`.
import { spawnSync } from 'node:child_process';
import { copyFile, mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { bundleCode, COPIED_IN } from './bundle-code.js';
import { bundleTypes } from './bundle-types.js';

const readJson = async (file) => JSON.parse(await readFile(file, 'utf8'));
const main = await readJson('package.json');
const core = await readJson('core/package.json');

// A folder of its own, so that several packs can run at once.
const folder = await mkdtemp(join(tmpdir(), 'breakwater-core-'));
try {
  const imported = await bundleCode(core, join(folder, 'dist'));
  await bundleTypes(core, join(folder, 'dist'));
  await writeFile(join(folder, 'package.json'), JSON.stringify(manifest(imported), null, 2));
  await writeFile(join(folder, 'THIRD-PARTY-LICENSES'), await licencesOf(COPIED_IN));
  await copyFile('LICENSE', join(folder, 'LICENSE'));
  await copyFile('core/README.md', join(folder, 'README.md'));
  const { status } = spawnSync('npm', ['pack', folder, ...process.argv.slice(2)], {
    stdio: 'inherit',
    // Where the user typed the command, which a relative destination starts from.
    cwd: process.env.INIT_CWD,
  });
  process.exitCode = status ?? 1;
} finally {
  await rm(folder, { recursive: true });
}

/** What the code imports, and is not a peer, is a dependency in the version that we test with. */
function manifest(imported) {
  const dependencies = {};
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
