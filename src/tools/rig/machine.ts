import { readdirSync, readFileSync } from 'node:fs';
import { availableParallelism, cpus, loadavg, totalmem } from 'node:os';
import type { Stack } from './stack.js';

const LOAD_AT_START = loadavg()[0]!;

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

/**
 * Starts to measure how busy other programs keep the machine. The function that it returns gives
 * their share of all cores since then, from 0 to 1. This process and all that it started are not
 * counted. Only Linux tells them apart, so elsewhere the load from before this process stands in.
 */
export function watchOtherWork(): () => number {
  if (process.platform !== 'linux') return () => Math.min(1, LOAD_AT_START / cpus().length);
  const start = readTicks();
  return () => {
    const end = readTicks();
    return Math.max(0, end.others - start.others) / Math.max(1, end.all - start.all);
  };
}

/** The time of all cores since the machine started, and the part of it that others have used. */
function readTicks(): { all: number; others: number } {
  // user, nice, system, idle, iowait, irq, softirq, steal
  const times = readFileSync('/proc/stat', 'utf8').split(/\s+/).slice(1, 9).map(Number);
  const processes = readdirSync('/proc').flatMap(readProcess);
  const ticksOfTree = (pid: number): number =>
    sum(processes.filter((one) => one.pid === pid).map(({ ticks }) => ticks)) +
    sum(processes.filter(({ parent }) => parent === pid).map((child) => ticksOfTree(child.pid)));
  const idle = times[3]! + times[4]!;
  return { all: sum(times), others: sum(times) - idle - ticksOfTree(process.pid) };
}

/** A process's ticks include those of its children that have ended. */
function readProcess(entry: string): { pid: number; parent: number; ticks: number }[] {
  if (!/^\d+$/.test(entry)) return [];
  try {
    const stat = readFileSync(`/proc/${entry}/stat`, 'utf8');
    // The fields after the program's name, which may itself hold spaces.
    const fields = stat
      .slice(stat.lastIndexOf(')') + 2)
      .split(' ')
      .map(Number);
    return [{ pid: Number(entry), parent: fields[1]!, ticks: sum(fields.slice(11, 15)) }];
  } catch {
    // It has just ended.
    return [];
  }
}

function sum(values: number[]): number {
  return values.reduce((total, value) => total + value, 0);
}
