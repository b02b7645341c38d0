// Whatever these helpers start is stopped when the test file ends.
export * from '../../src/tools/rig/index.js';
export * from './cleanup.js';
export * from './holds.js';
export * from './servers.js';
export * from './stack.js';
export * from './values.js';
