/** The kinds of failure that are not the statement's own fault. */
export type Failure =
  /** Another transaction was in the way, and the server gave this one up. */
  | 'conflict'
  | 'read-only'
  /** The server ended the statement: it took too long, or lacked something for now. */
  | 'busy'
  /** The connection is gone, or the server is going down. */
  | 'lost';

export interface DriverError {
  code?: string;
  message?: string;
  /** Only mysql2 sets these two. */
  errno?: number;
  fatal?: boolean;
  /** Only pg sets this, on an error that the server sent. */
  severity?: string;
  /** Only Prisma's adapters set this. */
  kind?: string;
}
