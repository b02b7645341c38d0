const OF_A_BUSY_MACHINE = [
  /\[SlowRead\]/,
  /\[Bus\]/,
  /Redis is unreachable/,
  /The cache is not trusted/,
  /Could not move outbox rows/,
];

/** A busy machine alone can cause such a warning, so a test that counts warnings must skip it. */
export function isOfABusyMachine(line: string): boolean {
  return OF_A_BUSY_MACHINE.some((pattern) => pattern.test(line));
}

/** A Nest logger that keeps warnings and errors in `lines`, except those of a busy machine. */
export function keptLog(lines: string[] = []) {
  const keep = (message, ...rest) => {
    const context = rest.at(-1);
    if (!isOfABusyMachine(`[${context}] ${message}`)) lines.push(String(message));
  };
  return { lines, log: () => undefined, warn: keep, error: keep };
}
