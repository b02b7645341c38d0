// The built rig and scenarios. `src` and `dist` lie equally deep, so the paths hold for both.
export * from '../../dist/src/lab/rig/index.js';
export * from '../../dist/src/lab/scenarios/index.js';
export { run } from '../../dist/src/launcher/programs.js';
export { scratchFolder } from '../../dist/src/launcher/scratch-folder.js';
export { parseCount } from '../../dist/src/cli/parse-count.js';
