import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { rollup } from 'rollup';
import { dts } from 'rollup-plugin-dts';
import { packageOf } from './imports.js';

const IMPORT = /^import .* from '(.+)';$/gm;

/** Writes the public types as one file. What only the library's insides need is left out. */
export async function bundleTypes(core, folder) {
  const bundle = await rollup({
    input: 'dist/src/lib/index.d.ts',
    external: (specifier) => packageOf(specifier) !== undefined,
    treeshake: { moduleSideEffects: false },
    plugins: [dts()],
  });
  const { output } = await bundle.generate({});
  const types = output[0].code.replace(IMPORT, (line, specifier) => {
    const excuse = excuseFor(specifier, core);
    return excuse ? `// @ts-ignore ${excuse}\n${line}` : line;
  });
  await writeFile(join(folder, 'index.d.ts'), types);
  await writeFile(join(folder, 'index.d.mts'), "export * from './index.js';\n");
}

/** Why a host's compiler may complain about this import, though nothing is wrong. */
function excuseFor(specifier, { peerDependencies, peerDependenciesMeta }) {
  if (specifier.startsWith('node:')) return undefined;
  const name = packageOf(specifier);
  if (!(name in peerDependencies)) {
    throw new Error(`The public types import ${name}, which a host may not have.`);
  }
  if (peerDependenciesMeta[name]?.optional) return 'An optional peer. Without it, these are `any`.';
  if (name.startsWith('@nestjs/'))
    return 'Nest 12 is an ES module, which `node16` objects to here.';
  return undefined;
}
