/** The server or the account is not set up for us. The message names the fix. */
export class UnusableBinlogError extends Error {}

/** Rows of any table may have changed, and the log cannot say which. */
export class GapError extends Error {}

/** The error numbers for a missing privilege. MySQL uses the first, and MariaDB uses either. */
const ACCESS_DENIED = new Set([1227, 1045]);

export function explainRefusal(error: unknown): unknown {
  const { errno = 0, message } = error as NodeJS.ErrnoException;
  if (!ACCESS_DENIED.has(errno)) return error;
  return new UnusableBinlogError(
    'the account may not replicate. Run: GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO ' +
      `the account (MySQL said: ${message})`,
  );
}
