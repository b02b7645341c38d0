// Drivers and ORMs put a statement's values into their errors: "Duplicate entry 'ada@example.com'",
// or "Failed query: … params: …". A log is kept longer, and read by more people, than the tables.
// So every error and every key that we log goes through this file.

/** The properties by which drivers and ORMs show that an error is about a statement. */
interface AnyError {
  name?: string;
  message?: string;
  code?: string;
  cause?: unknown;
  /** Where TypeORM, Sequelize and Prisma keep the driver's error. */
  driverError?: unknown;
  parent?: unknown;
  meta?: { driverAdapterError?: unknown };
  /** From mysql2 and mariadb. */
  errno?: number;
  sqlMessage?: string;
  /** From pg. */
  severity?: string;
  routine?: string;
  /** From Prisma's adapters, such as `TableDoesNotExist`. */
  kind?: string;
  originalCode?: string;
}

/**
 * The failures whose messages hold only names: of a table, a column, a constraint or an account.
 * They are about the connection, a lock, a limit, a permission or the schema, and an operator needs
 * to read them. Any other message of a server is left out. First by SQLSTATE, then by MySQL's number.
 */
const SAFE_ON_POSTGRES = /^(08|23|25|28|3D|3F|40|53|55|57|58|42501|42703|42P01)/;
const SAFE_ON_MYSQL = new Set([
  1040, 1044, 1045, 1048, 1049, 1053, 1054, 1129, 1130, 1142, 1143, 1146, 1203, 1205, 1213, 1226,
  1227, 1236, 1290, 1317, 1364, 1406, 1419, 1451, 1452, 1792, 1836, 1927, 1969, 3024,
]);

/** ORMs whose own errors quote the arguments of a query. */
const QUOTES_ARGUMENTS = /^(Prisma|DriverAdapterError|EntityNotFoundError|NotFoundError)/;
/** An app may copy such a message into an error of its own, and leave out the cause. */
const COPIED_MESSAGE =
  /(Failed query|Duplicate entry|invalid input (?:syntax|value)|Incorrect \w+ value|error in your SQL syntax|syntax error at|Invalid `[^`]*` invocation|Could not find any entity|\n - detail|\nsql)\b[^]*/;
/** Knex puts the statement, with its values, in front of the driver's message. */
const LEADING_STATEMENT = /^\s*(?:select|insert|update|delete|replace|with|call)\s[^]* - /i;
const MAX_CAUSES = 8;

/** The error's message, without the values of any statement. */
export function safeMessage(error: unknown, depth = 0): string {
  const given: AnyError = Object(error);
  const { code, kind, originalCode } = given;
  const name = textOf(given.name) ?? '';
  const message = textOf(given.message) ?? String(error);
  const isOfOrm = QUOTES_ARGUMENTS.test(name) || name.startsWith('Sequelize');
  const inner = depth < MAX_CAUSES ? causeOf(given) : undefined;

  if (given.sqlMessage !== undefined && given.errno !== undefined) {
    return SAFE_ON_MYSQL.has(given.errno) ? given.sqlMessage : leftOut(code ?? given.errno);
  }
  if (given.severity !== undefined && code !== undefined) {
    // Some ORMs add the statement before the message, and the row's values after it.
    const own = message.split('\n - ')[0]!.split(' - ').at(-1)!;
    // A function's RAISE may give any code to any text.
    const isSafe = SAFE_ON_POSTGRES.test(code) && given.routine !== 'exec_stmt_raise';
    return isSafe ? own : leftOut(`SQLSTATE ${code}`);
  }
  if (kind !== undefined && !(error instanceof Error)) return leftOut(kind, originalCode);
  if (inner && (isOfOrm || 'query' in given)) return safeMessage(inner, depth + 1);
  if (QUOTES_ARGUMENTS.test(name)) return leftOut(name, code);

  const quoted = textOf((Object(inner) as AnyError).message);
  const own = quoted ? message.split(quoted) : [message];
  return own.map(withoutCopies).join(quoted && safeMessage(inner, depth + 1));
}

/** The error's name, its `safeMessage`, and where it was thrown. */
export function safeStack(error: unknown): string {
  const { name, message = '', stack } = Object(error) as Partial<Error>;
  if (typeof stack !== 'string') return safeMessage(error);
  // A value in the message could look like a frame.
  const frames = stack.replace(message, '').match(/^\s+at .*$/gm) ?? [];
  return [`${name}: ${safeMessage(error)}`, ...frames].join('\n');
}

/** A key is a statement's parameter. Only a number is shown: text may be an address or a token. */
export function safeKey(key: string): string {
  return /^\d{1,20}$/.test(key) ? `"${key}"` : '(not shown)';
}

/** A cause can be anything, such as another service's answer whose `message` is a list. */
function textOf(value: unknown): string | undefined {
  return typeof value === 'string' ? value : undefined;
}

function causeOf({ driverError, parent, meta, cause }: AnyError): unknown {
  return driverError ?? meta?.driverAdapterError ?? cause ?? parent;
}

function withoutCopies(text: string): string {
  return text.replace(LEADING_STATEMENT, '').replace(COPIED_MESSAGE, '$1 […]');
}

function leftOut(...codes: (string | number | undefined)[]): string {
  const known = codes.filter((code) => code !== undefined).join(' ');
  return `${known} (the message is left out, because it may quote values)`;
}
