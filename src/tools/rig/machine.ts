import { availableParallelism, cpus, loadavg, totalmem } from 'node:os';
import type { Stack } from './stack.js';

/** What a figure was measured on. The load average shows whether the machine had other work. */
export function describeMachine({ mysql, redis }: Stack): string {
  return [
    `${availableParallelism()} cores of ${cpus()[0]?.model.trim()}`,
    `${Math.round(totalmem() / 2 ** 30)} GiB`,
    `${process.platform} ${process.arch}`,
    `load ${loadavg()[0]!.toFixed(1)}`,
    `node ${process.versions.node}`,
    ...[mysql, redis].map(({ program }) => `${program.flavour} ${program.version}`),
  ].join(', ');
}
