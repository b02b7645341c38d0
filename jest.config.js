/** Slow tests of the library and the service, which can share the machine with one other file. */
const FAULTS = ['test/(faults|host|rows)/', 'test/e2e/(commands|demo|lifecycle|scripts)\\.'];
/** These mostly install and compile. They would starve a test of faults that ran beside them. */
const INSTALLS = [
  'test/heavy/(commands|core-package|docs-page|image|package)\\.',
  'test/heavy/(stacks/|blog/triggers-command)',
];
/** These mostly start servers and wait for them, and do not mind a busy machine. */
const SERVERS = [
  'test/heavy/(blog/cache|contract/|courses/|orms/|postgres-)',
  'test/heavy/(least-permissions|nginx|prometheus|tls-names|tracing)\\.',
  'test/heavy/(baskets\\.|binlog-(events|gaps|leader|servers|setup)\\.|upgrade-)',
];
const HEAVY = ['test/heavy/'];

// Jest's ESM mode does not work on Node 20, so these packages become CommonJS like our own source.
const ESM_PACKAGES = [
  '@nestjs',
  '@vlasky',
  'content-disposition',
  'cookie',
  'devalue',
  'path-to-regexp',
  'set-cookie-parser',
];

const swc = {
  jsc: {
    target: 'es2022',
    parser: { syntax: 'typescript', decorators: true },
    transform: { legacyDecorator: true, decoratorMetadata: true },
  },
  module: { type: 'commonjs' },
};

const common = {
  roots: ['<rootDir>/src', '<rootDir>/test'],
  transform: { '\\.ts$|/node_modules/.+\\.m?js$': ['@swc/jest', swc] },
  transformIgnorePatterns: [`/node_modules/(?!(.*/node_modules/)?(${ESM_PACKAGES.join('|')})/)`],
  moduleNameMapper: { '^(\\.{1,2}/.*)\\.js$': '$1' },
  globalSetup: '<rootDir>/test/support/global-setup.js',
  globalTeardown: '<rootDir>/test/support/global-teardown.js',
  setupFilesAfterEnv: ['<rootDir>/test/support/each-file.ts'],
  testEnvironment: '<rootDir>/test/support/environment.js',
};

/** The test files whose paths start with one of `paths`, and with none of `except`. */
function group(name, paths, except = [], alone = false) {
  return {
    ...common,
    displayName: name,
    testRegex: paths.map((path) => `/${path}.*\\b(spec|test)\\.ts$`),
    testPathIgnorePatterns: except.map((path) => `<rootDir>/${path}`),
    runner: ['<rootDir>/test/support/group-runner.js', { name, alone }],
  };
}

// `npm test` runs the quick suite and `npm run test:heavy` the heavy one. `npx jest FILE` runs any.
const SUITES = {
  quick: [group('quick', [''], [...FAULTS, ...HEAVY])],
  heavy: [
    group('faults', FAULTS),
    group('installs', INSTALLS),
    group('servers', SERVERS),
    group('alone', HEAVY, [...INSTALLS, ...SERVERS], true),
  ],
};

export default {
  projects: SUITES[process.env.SUITE] ?? Object.values(SUITES).flat(),
  maxWorkers: 2,
  testTimeout: 120_000,
};
