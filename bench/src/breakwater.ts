// The built rig and scenarios. `src` and `dist` lie equally deep, so the paths hold for both.
export * from '../../dist/src/tools/rig/index.js';
export * from '../../dist/src/tools/scenarios/index.js';
export { run } from '../../dist/src/tools/launcher/programs.js';
export { scratchFolder } from '../../dist/src/tools/launcher/scratch-folder.js';
export { parseCount } from '../../dist/src/tools/cli/parse-count.js';
