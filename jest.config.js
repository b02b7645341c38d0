// Jest's ESM mode does not work on Node 20, so these packages become CommonJS like our own source.
const ESM_PACKAGES = [
  '@nestjs',
  '@vlasky',
  'content-disposition',
  'cookie',
  'devalue',
  'path-to-regexp',
  'set-cookie-parser',
  // For the lab's report.
  'marked',
  '@observablehq|d3[\\w-]*|delaunator|internmap|isoformat|robust-predicates',
  'boolbase|css-select|css-what|cssomnom|dom-serializer|domelementtype|domhandler|domutils',
  'entities|htmlparser2|nth-check',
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

/** The test files that are named like `x.NAME.e2e-spec.ts`. The `longest` of them start first. */
function group(name, { alone = false, longest = [] } = {}) {
  return {
    ...common,
    displayName: name,
    testRegex: `\\.${name}\\.(e2e-)?spec\\.ts$`,
    runner: ['<rootDir>/test/support/group-runner.js', { name, alone, longest }],
  };
}

// A test's folder says what it is about. A word in its file name says how it is run.
const heavy = [
  // Stops servers and waits for timeouts. Runs beside one other slow file.
  group('slow', {
    longest: ['binlog', 'chaos-finds', 'dashboard', 'fleet-restores', 'redis-failovers'],
  }),
  // Installs, compiles or starts many servers. Works on a busy machine, but would starve a slow file.
  group('heavy', { longest: ['contract', 'orms', 'stacks', 'docs-page'] }),
  // Measures time or load, so nothing runs beside it.
  group('alone', { alone: true }),
];

// Every file that has none of those words.
const quick = {
  ...group('quick'),
  testRegex: '\\bspec\\.ts$',
  testPathIgnorePatterns: heavy.map(({ testRegex }) => testRegex),
};

// `npm test` runs the quick suite and `npm run test:heavy` the heavy one. `npx jest FILE` runs any.
const SUITES = { quick: [quick], heavy };

export default {
  projects: SUITES[process.env.SUITE] ?? Object.values(SUITES).flat(),
  maxWorkers: 2,
  testTimeout: 120_000,
};
