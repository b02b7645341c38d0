import { readFileSync } from 'node:fs';
import { join } from 'node:path';

export const ROOT = join(import.meta.dirname, '../../..');

const lock = JSON.parse(readFileSync(join(ROOT, 'package-lock.json'), 'utf8'));
const installed = (name) => lock.packages[`node_modules/${name}`].version;

/** The host app runs once for each row, so each stack meets every adapter, format and database. */
export const RUNS = [
  { adapter: 'Express', format: 'commonjs', database: 'MySQL' },
  { adapter: 'Fastify', format: 'module', database: 'PostgreSQL' },
];

/** The versions in docs/databases.md. The first stack has the lower bounds of the core's peers. */
export const STACKS = [
  stack('10.2.0', {
    '@nestjs/terminus': '10.0.1',
    typeorm: '0.3.18',
    ioredis: '5.3.2',
    mysql2: '3.6.0',
    pg: '8.11.3',
    'reflect-metadata': '0.1.13',
    rxjs: '7.8.1',
    typescript: '5.4.5',
    jest: '29.7.0',
    'ts-jest': '29.1.5',
  }),
  stack('11.2.8', {
    '@nestjs/terminus': '11.1.1',
    typeorm: '0.3.31',
    ioredis: '5.11.1',
    typescript: '5.9.3',
    jest: installed('jest'),
    'ts-jest': '29.4.15',
  }),
  stack(installed('@nestjs/core'), {}),
];

/** A package that is not named has the version that this repository uses. */
function stack(nest, named) {
  const ofNest = ['common', 'core', 'platform-express', 'platform-fastify', 'testing'];
  const others = [
    '@nestjs/terminus',
    '@types/node',
    'class-transformer',
    'ioredis',
    'mysql2',
    'pg',
    'prom-client',
    'reflect-metadata',
    'rxjs',
    'typeorm',
    'typescript',
  ];
  const packages = {
    ...Object.fromEntries(ofNest.map((name) => [`@nestjs/${name}`, nest])),
    ...Object.fromEntries(others.map((name) => [name, installed(name)])),
    ...named,
  };
  return { nest, major: Number.parseInt(nest), packages };
}
