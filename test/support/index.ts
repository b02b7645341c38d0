// Whatever these helpers start is stopped when the test file ends.
export { eventually, waitFor } from '../../src/lab/rig/wait.js';
export * from './cleanup.js';
export * from './servers.js';
