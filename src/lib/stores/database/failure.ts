/** The kinds of failure that are not the statement's own fault. */
export type Failure =
  /** The transaction conflicted with another one, and the server rolled it back. */
  | 'conflict'
  | 'read-only'
  /** The server ended the statement because it took too long, or a resource had run out. */
  | 'busy'
  /** The connection is gone or was refused, or the server is going down. */
  | 'lost';

export interface DriverError {
  code?: string;
  message?: string;
  /** Only the MySQL drivers set these two. */
  errno?: number;
  fatal?: boolean;
  /** Only mysql2 sets this, on an error that the server sent. */
  sqlMessage?: string;
  /** Only pg sets this, on an error that the server sent. */
  severity?: string;
}

/** Node's own error from a socket or from DNS. A host with two addresses fails with one for each. */
export function isSocketError(error: unknown): boolean {
  const { syscall, errors } = Object(error) as { syscall?: string; errors?: unknown };
  return syscall !== undefined || (Array.isArray(errors) && errors.some(isSocketError));
}
