import { writeFile } from 'node:fs/promises';
import { isBuiltin } from 'node:module';
import { join } from 'node:path';
import { nodeResolve } from '@rollup/plugin-node-resolve';
import { rollup } from 'rollup';
import { packageOf } from './imports.js';

/**
 * The packages that go into the bundle, each with its licence file. Jest cannot load devalue, which
 * is an ES module only. The others would take 12 MB on the host's disk, and we use little of them.
 */
export const COPIED_IN = {
  cockatiel: 'LICENSE',
  devalue: 'LICENSE',
  'lru-cache': 'LICENSE.md',
  zod: 'LICENSE',
};

/**
 * Writes the library and its command as CommonJS, which every host can load, and an ES module that passes its
 * exports on. Two full builds would give an app that uses both ways two copies of each class, and
 * Nest finds a provider by its class. Returns the packages that the code imports.
 */
export async function bundleCode(core, folder) {
  const bundle = await rollup({
    input: { index: 'dist/src/lib/index.js', breakwater: 'dist/src/tools/cli/core-main.js' },
    external: (specifier) => ![undefined, ...Object.keys(COPIED_IN)].includes(packageOf(specifier)),
    plugins: [nameThePackage(core.name), ownUrl(), nodeResolve({ exportConditions: ['node'] })],
    onwarn: failUnlessHarmless,
  });
  const { output } = await bundle.write({
    dir: folder,
    format: 'cjs',
    interop: 'auto',
    chunkFileNames: ({ moduleIds }) => (moduleIds.some(isMainModule) ? 'library.js' : '[name].js'),
    hoistTransitiveImports: false,
    generatedCode: 'es2015',
  });
  const index = output.find(({ name }) => name === 'index');
  await writeFile(join(folder, 'index.mjs'), wrapperOf(index));

  const ours = new Set(output.map(({ fileName }) => fileName));
  const imported = output
    .flatMap(({ imports, dynamicImports }) => [...imports, ...dynamicImports])
    .filter((specifier) => !ours.has(specifier) && !isBuiltin(specifier));
  return [...new Set(imported.map(packageOf))];
}

/** Rollup would name the largest file, which shows in stack traces, after any one of its modules. */
function isMainModule(file) {
  return file.endsWith('/breakwater.module.js');
}

function wrapperOf({ exports }) {
  return [
    '// Nest 12 is an ES module, and `require` cannot wait for one that is still loading.',
    "import '@nestjs/common';",
    "import '@nestjs/core';",
    "import library from './index.js';",
    '',
    `export const {\n${exports.map((name) => `  ${name},\n`).join('')}} = library;\n`,
  ].join('\n');
}

function nameThePackage(name) {
  return {
    name: 'name-the-package',
    load: (file) =>
      file.endsWith('/support/package-name.js') ? `export const PACKAGE_NAME = '${name}';` : null,
  };
}

/** Rollup's own `import.meta.url` would take a process that has a global `document` for a browser. */
function ownUrl() {
  return {
    name: 'own-url',
    resolveImportMeta: (property) =>
      property === 'url' ? "require('node:url').pathToFileURL(__filename).href" : null,
  };
}

function failUnlessHarmless({ code, id, ids = [id], message }) {
  // TypeScript's helpers for decorators look at a top-level `this`, and work without one.
  if (code === 'THIS_IS_UNDEFINED') return;
  if (!ids.every((file) => file?.includes('/node_modules/'))) throw new Error(message);
}
