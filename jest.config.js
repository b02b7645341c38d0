// `npm test` runs the quick suite and `npm run test:heavy` the heavy one. `npx jest FILE` runs any.
const SUITES = {
  quick: { testPathIgnorePatterns: ['<rootDir>/test/heavy/'], maxWorkers: 2 },
  heavy: { roots: ['<rootDir>/test/heavy'], maxWorkers: 1 },
};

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

export default {
  roots: ['<rootDir>/src', '<rootDir>/test'],
  testRegex: '[.-](spec|test)\\.ts$',
  transform: { '\\.ts$|/node_modules/.+\\.m?js$': ['@swc/jest', swc] },
  transformIgnorePatterns: [`/node_modules/(?!(.*/node_modules/)?(${ESM_PACKAGES.join('|')})/)`],
  moduleNameMapper: { '^(\\.{1,2}/.*)\\.js$': '$1' },
  globalSetup: '<rootDir>/test/support/global-setup.js',
  globalTeardown: '<rootDir>/test/support/global-teardown.js',
  setupFilesAfterEnv: ['<rootDir>/test/support/each-file.ts'],
  testEnvironment: '<rootDir>/test/support/environment.js',
  testTimeout: 120_000,
  ...SUITES[process.env.SUITE],
};
